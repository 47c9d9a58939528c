"""python -m benchmarks TARGET [suite|fault|audit]..."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import measure
from tests.frameworks.user_data import picture, record, save
from tests.support import COMMAND, edit_copy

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
    cost, result = run(folder, target)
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


PARTS = {part.__name__: part for part in (suite, fault, audit)}

if __name__ == "__main__":
    framework, *chosen = sys.argv[1:]
    with tempfile.TemporaryDirectory() as temporary:
        run(Path(temporary), framework, "-k", "control")  # compiles the bytecode
        for name in chosen or PARTS:
            for label, figure in PARTS[name](Path(temporary), framework):
                print(f"{framework:<15}{label:<36}{figure}", flush=True)
