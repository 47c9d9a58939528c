"""TextPromptDataset reads a UTF-8 manifest in the locale's encoding.

So on Windows its prompts are garbled, and under LC_ALL=C it raises.

Versions: unirl 0.2.0
Expected: The prompt as it was written, whatever the locale.
Actual:   AssertionError: the prompt was misread: ...
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

READ = """
import sys
from unirl.data.datasets import TextPromptDataset
print(ascii(TextPromptDataset(sys.argv[1])[0]["prompt"]))
"""


def test_a_manifest_is_read_as_utf8(tmp_path):
    manifest = tmp_path / "prompts.jsonl"
    manifest.write_text('{"prompt": "caf\u00e9"}\n', encoding="utf-8")
    # Python chooses its default encoding as it starts, so this needs a process of its own.
    legacy = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONPATH": os.pathsep.join(sys.path)}

    command = [sys.executable, "-c", READ, manifest]
    done = subprocess.run(command, env=os.environ | legacy, capture_output=True, text=True)

    got = (done.stderr if done.returncode else done.stdout).splitlines()[-1]
    assert got == ascii("caf\u00e9"), f"the prompt was misread: {got}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        test_a_manifest_is_read_as_utf8(Path(folder))
