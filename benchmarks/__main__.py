"""python -m benchmarks TARGET [suite|fault|audit|launch]... [--against COMMIT]"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measuring import measure
from tests.frameworks.user_data import picture, record, save, task
from tests.support import COMMAND, ROOT, edit_copy

DATASET = {"verl": "rlhf", "agentlightning": "loaded-dataset", "unirl": "prompt-dataset"}
# In each dataset, a slip that loses the last row.
LENGTH = {
    "verl": ("utils/dataset/rl_dataset.py", "len(self.dataframe)"),
    "agentlightning": ("verl/dataset.py", "len(self.dataframe)"),
    "unirl": ("data/datasets.py", "len(self.samples)"),
}


def run(folder, target, *arguments, codes=(0,)):
    cost = measure(
        folder, [*COMMAND, "run", "--target", target, "--json", "r.json", *arguments], codes
    )
    return cost, json.loads((folder / "r.json").read_bytes())["runs"][0]


def searches(target):
    return "-k", f"{target}-{DATASET[target]}] and test_law"


def suite(folder, target):
    cost, result = run(folder, target, "--jobs", "2")
    images, seconds = result["images_checked"], result["seconds"]
    yield "ci", f"{cost.seconds:.1f} s, {images:,} images, {cost.memory:,.0f} MB"
    yield (
        "of that, in the framework",
        f"{seconds['import']:.1f} s import + {seconds['framework']:.1f} s in its calls",
    )
    yield "quick", f"{run(folder, target, '--profile', 'quick')[0].seconds:.1f} s"
    for words in (["--help"], ["list"], ["report", "r.json", "--html", "r.html"]):
        yield words[0], f"{measure(folder, [*COMMAND, *words]).seconds:.2f} s"


def fault(folder, target):
    file, length = LENGTH[target]
    edit_copy(folder, target, file, f"return {length}", f"return max({length} - 1, 1)")
    _, result = run(folder, target, *searches(target), codes=[1])
    shutil.rmtree(folder / "copy")
    seconds = result["seconds"]["total"] - result["seconds"]["import"]
    yield "a new fault to a minimal case", f"under {seconds:.1f} s"


def growth(small, large):
    return (
        f"time x{large.seconds / small.seconds:.1f}, "
        f"memory {small.memory:.0f} to {large.memory:.0f} MB, "
        f"scratch {small.scratch:.1f} to {large.scratch:.1f} MB"
    )


def audit(folder, target):
    def dataset(rows, size):
        images = [picture(folder, f"{n}.jpg", n, size, format="JPEG") for n in range(50)]
        return save(folder, target, [record(target, images[n % 50]) for n in range(rows)])

    def audited(file):
        return measure(folder, [*COMMAND, "audit", file, "--target", target, "--jobs", "1"])

    def passed(file):
        return measure(folder, [sys.executable, "-m", "benchmarks.own_pass", target, file])

    # The difference between a long file and a short one leaves the imports out.
    seconds = [
        (audited(file).seconds, passed(file).seconds)
        for rows in (8, 408)
        for file in [dataset(rows, (640, 480))]
    ]
    ours, theirs = ((long - short) / 400 * 1000 for short, long in zip(*seconds, strict=True))
    yield "audit, per photo", f"{ours:.1f} ms, against {theirs:.1f}: {ours / theirs:.2f} times"
    yield (
        "audit, 10 times the rows",
        growth(audited(dataset(300, (56, 56))), audited(dataset(3000, (56, 56)))),
    )


def launch(folder, target):
    """Audit a launch command, so that the reward and the rehearsal run too."""
    if target != "verl":
        return
    images = [picture(folder, f"{n}.jpg", n, (112, 112), format="JPEG") for n in range(50)]
    words = "--target=verl", "--jobs=1", "data.train_files=train.parquet", "data.train_batch_size=8"
    for rows in (500, 5000):
        save(folder, target, [task("?" * (1 + n % 7), images[n % 50]) for n in range(rows)])
        cost = measure(folder, [*COMMAND, "audit", *words])
        yield f"a launch command, {rows:,} rows", f"{cost.seconds:.1f} s, {cost.memory:,.0f} MB"


def checked_out(folder, commit):
    """Return a folder in which the commands run with an earlier commit's pixelproof."""
    earlier, archive = folder / "earlier", folder / "earlier.zip"
    subprocess.run(["git", "-C", ROOT, "archive", "-o", archive, commit], check=True)
    shutil.unpack_archive(archive, earlier)
    package = shutil.copytree(
        earlier / "conformance" / "pixelproof", earlier / "copy" / "pixelproof"
    )
    shutil.copytree(earlier / "cases", package / "cases")
    return earlier


def side_by_side(folder, target, commit):
    """Run `ci` and an audit with an earlier commit's pixelproof, and then with this one."""
    earlier = checked_out(folder, commit)
    for (label, before), (_, now) in zip(
        launch(earlier, target), launch(folder, target), strict=True
    ):
        yield label, f"{now}; at {commit} {before}"
    before, its_result = run(earlier, target, "--jobs", "2")
    yield f"ci at {commit}", f"{before.seconds:.1f} s, {its_result['images_checked']:,} images"
    now, result = run(folder, target, "--jobs", "2")
    ratio = now.seconds / before.seconds
    yield "ci now", f"{now.seconds:.1f} s, {result['images_checked']:,} images: {ratio:.2f} times"


PARTS = {part.__name__: part for part in (suite, fault, audit, launch)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("target")
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
    parser.add_argument(
        "--against", metavar="COMMIT", help="compare `ci` and an audit with that commit's"
    )
    options = parser.parse_args()
    parts = [PARTS[name] for name in options.parts or ([] if options.against else PARTS)]
    parts += [partial(side_by_side, commit=options.against)] if options.against else []
    with tempfile.TemporaryDirectory() as temporary:
        run(Path(temporary), options.target, "-k", "control")  # compiles the bytecode
        for part in parts:
            for label, figure in part(Path(temporary), options.target):
                print(f"{options.target:<15}{label:<36}{figure}", flush=True)
