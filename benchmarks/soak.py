"""Kills training with SIGKILL at random moments, and checks that it still ends like an unbroken run.

    python benchmarks/soak.py --kills 100

Half of the kills wait until a file is being saved. Each objective is taken in turn.
"""

import argparse
import itertools
import json
import logging
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from safetensors.numpy import load_file

import payoff
from payoff.data.demo import write_demo_corpus
from payoff.objectives import OBJECTIVES

MODEL = {"name": "transformer-tiny", "encoder_layers": 1, "decoder_layers": 1, "width": 32, "feed_forward": 48}


def outcome(run: Path) -> tuple:
    tensors = {name: array.tobytes() for name, array in load_file(run / "checkpoint.safetensors").items()}
    lines = [json.loads(line) | {"train_seconds": 0} for line in (run / "metrics.jsonl").read_bytes().splitlines()]
    return tensors, lines, (run / "model/model.safetensors").read_bytes()


def wait(process: subprocess.Popen, reached: Callable[[], bool]) -> None:
    while process.poll() is None and not reached():
        time.sleep(0.0002)


def kill_once(recipe: Path, run: Path, generator: random.Random) -> bool:
    """False if the run finished first."""
    command = [sys.executable, "-m", "payoff", "train", str(recipe), "--out", str(run)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        log = list(itertools.takewhile(lambda line: " parameters) " not in line, process.stderr))
        # Counted in lines of the log, the moments cover the run on a machine of any speed.
        log += itertools.islice((line for line in process.stderr if line.startswith("step")), generator.randrange(9))
        time.sleep(generator.uniform(0, 0.1))
        if generator.random() < 0.5:
            wait(process, lambda: any(run.glob(".*.partial")))
        process.kill()
        if process.wait() > 0:
            sys.exit("The run failed:\n" + "".join(log) + process.stderr.read())
    return process.returncode < 0


def soak(work: Path, kills: int, seed: int) -> None:
    generator = random.Random(seed)
    write_demo_corpus(work)
    shared = {"langs": "de-en", "train": str(work / "train"), "data": {"holdout": 20}, "device": "cpu"}
    payoff.train(
        **shared, model=MODEL, steps=300, batch_tokens=400, training={"learning_rate": 0.01}, out=work / "start"
    )
    for objective in itertools.cycle(generator.sample(list(OBJECTIVES), len(OBJECTIVES))):
        if not kills:
            return
        training = {"checkpoint_steps": 3, "log_steps": 2}
        own = {"model": str(work / "start"), "objective": objective, "steps": 40, "batch_sentences": 8}
        recipe, unbroken, broken = work / "recipe.yaml", work / objective, work / "broken"
        recipe.write_text(json.dumps(shared | own | {"training": training}))
        payoff.train(recipe, out=unbroken)
        made = 0
        while made < min(kills, 4) and kill_once(recipe, broken, generator):
            made += 1
        payoff.train(recipe, out=broken)
        if outcome(broken) != outcome(unbroken):
            sys.exit(f"{objective} differs from its unbroken run after {made} kills")
        print(f"{objective}: identical after {made} kills", flush=True)
        shutil.rmtree(broken)
        kills -= made


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logging.basicConfig(level=logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        soak(Path(folder), options.kills, options.seed)
