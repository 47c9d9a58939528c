"""Train with launch commands on the suite's stand-ins, and print which rows reach an update.

Run it as a module, with a JSON file that has the words of each command.
"""

import json
import re
import shutil
import sys
from functools import partial
from pathlib import Path

from pixelproof.frameworks.verl.start_job import load
from pixelproof.processors.chat import decode
from pixelproof.processors.qwen import SMALL_QWEN3_VL
from pixelproof.simulator.events import Pass
from pixelproof.simulator.job_process import run_job
from pixelproof.simulator.weights import model_folder
from tests.frameworks.real_trainer import train


def trained(words):
    events, failure = run_job(load, partial(train, words))
    passes = (each for each in events if isinstance(each, Pass) and each.stage == "update")
    tags = {
        int(tag) for each in passes for tag in re.findall(r"\[(\d+)]", decode(each.ids.tolist()))
    }
    return {"rows": sorted(tags), "failure": failure and failure.summary}


if __name__ == "__main__":
    file = Path(sys.argv[1])
    shutil.copytree(model_folder(SMALL_QWEN3_VL), "model")
    commands = json.loads(file.read_bytes())
    results = {name: trained(words) for name, words in commands.items()}
    file.write_text(json.dumps(results), encoding="utf-8")
