"""Print the commit that a pull request is built on, for the Action's `--base`.

It prints nothing where there is no pull request, or the framework is not imported from its
checkout. A shallow checkout lacks that commit, so it is fetched.
"""

import json
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from pixelproof.api.errors import UsageError
from pixelproof.frameworks import installed_targets, load_target
from pixelproof.runner.git import GitError, ask_git, git


def checkouts(targets):
    """Yield the folder of each framework whose files git tracks."""
    for target in map(load_target, targets or installed_targets()):
        found = find_spec(target.module.partition(".")[0])
        file = Path(found.origin) if found and found.origin else None
        if not (file and any((folder / ".git").exists() for folder in file.parents)):
            continue
        try:
            if ask_git(file.parent, "ls-files", file.name):
                yield file.parent
        except GitError as error:  # as for a repository of another user
            warn(f"{target.name} has no base, so all its faults count as new; {error}")


def warn(problem):
    print(f"::warning::pixelproof: {' '.join(problem.split())}.", file=sys.stderr)


def base_in(folder, pull_request):
    """Return the base if this checkout is the pull request's head, or GitHub's merge of it."""
    header = git(folder, "cat-file", "commit", "HEAD").partition("\n\n")[0]
    parents = [line.split()[1] for line in header.splitlines() if line.startswith("parent ")]
    head, base = pull_request["head"]["sha"], pull_request["base"]["sha"]
    if git(folder, "rev-parse", "HEAD") == head:
        return git(folder, "merge-base", "HEAD", base) or base
    # The event's base can be older than the commit that the merge was made on.
    return parents[0] if parents[1:] == [head] else base


def is_at_hand(folder, commit):
    if not git(folder, "cat-file", "-t", commit):
        is_shallow = git(folder, "rev-parse", "--is-shallow-repository") == "true"
        depth = ["--depth=1"] if is_shallow else []
        git(folder, "fetch", "--no-tags", *depth, "origin", commit, GIT_TERMINAL_PROMPT="0")
    return bool(git(folder, "cat-file", "-t", commit))


def main(targets):
    event = os.environ.get("GITHUB_EVENT_PATH")
    pull_request = event and json.loads(Path(event).read_bytes()).get("pull_request")
    for folder in checkouts(targets) if pull_request else ():
        if is_at_hand(folder, commit := base_in(folder, pull_request)):
            print(commit, end="")
            return
        warn(f"the base {commit} cannot be fetched, so its faults count as new")


if __name__ == "__main__":
    sys.path.insert(0, str(Path.cwd()))  # as `python -m pixelproof` has it
    with suppress(UsageError):  # the run itself reports it
        main([each for each in sys.argv[1:] if each])
