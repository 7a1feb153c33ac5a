"""Training speed on Multi30k beside the fastest peers, and RAML's cost beside cross-entropy's.

    PAYOFF_DATA=data python benchmarks/training.py --eole ENV/bin/python --joey ENV/bin/python

Each peer needs an environment of its own, with eole 0.6.4 or Joey NMT 2.3.0. Every toolkit gets the same
8000-piece segmentation, about 2000 target tokens an update, Adam, dropout 0.1 at the same sites, no
label smoothing, and glibc's allocator set to keep freed memory. The first ten updates are not counted.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import harmonic_mean, median

import yaml

from payoff.devices import without_denormals
from payoff.recipes import load_config
from payoff.training.folder import RunFolder
from payoff.training.run import assemble

WARM_UP, BATCH_TOKENS = 10, 2000
ENVIRONMENT = os.environ | {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}


def run(work: Path, *command: object) -> str:
    done = subprocess.run(list(map(str, command)), cwd=work, env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr[-3000:]}")
    return done.stdout + done.stderr


def write_yaml(path: Path, values: dict) -> Path:
    path.write_text(yaml.safe_dump(values))
    return path


def segment(work: Path, corpora: dict) -> int:
    """Writes the peers' data. Returns how many sentences make a batch."""
    run(work, sys.executable, "-m", "payoff", "prepare", write_yaml(work / "data.yaml", corpora), "--out", "data")
    sides = [(work / f"data/train.{language}").read_text("utf-8").splitlines() for language in ("de", "en")]
    pieces = list(dict.fromkeys(piece for side in sides for line in side for piece in line.split()))
    pieces += [f"unused{number}" for number in range(7996 - len(pieces))]
    (work / "pieces").write_text("".join(f"{piece}\n" for piece in pieces), "utf-8")
    (work / "counts").write_text("".join(f"{piece}\t1\n" for piece in pieces), "utf-8")
    # Joey NMT doesn't group by length, so it gets its best case: batches sorted beforehand.
    pairs = sorted(zip(*sides, strict=True), key=lambda pair: [len(line.split()) for line in reversed(pair)])
    size = round(BATCH_TOKENS * len(pairs) / sum(len(target.split()) + 1 for _, target in pairs))
    starts = random.Random(0).sample(range(0, len(pairs) - size, size), len(pairs) // size - 1)
    for side, language in enumerate(("de", "en")):
        lines = (pair[side] + "\n" for start in starts for pair in pairs[start : start + size])
        (work / f"sorted.{language}").write_text("".join(lines), "utf-8")
    return size


def eole(work: Path, python: str, steps: int) -> float:
    sizes = {"hidden_size": 256, "layers": 3, "heads": 4, "transformer_ff": 1024}
    tying = {"share_embeddings": True, "share_decoder_embeddings": True}
    embeddings = {"word_vec_size": 256, "position_encoding_type": "SinusoidalInterleaved"}
    # Its batch size counts padding.
    batches = {"batch_type": "tokens", "batch_size": 2200, "batch_size_multiple": 1, "bucket_size": 29_000}
    learning = {"optim": "adam", "learning_rate": 5e-4, "max_grad_norm": 0, "param_init_method": "xavier_uniform"}
    running = {"num_workers": 0, "compute_dtype": "fp32", "self_attn_backend": "pytorch", "model_path": "eole"}
    config = {
        "data": {"multi30k": {"path_src": "data/train.de", "path_tgt": "data/train.en"}},
        "src_vocab": "counts",
        "share_vocab": True,
        "report_every": WARM_UP,
        "model": {"architecture": "transformer", "embeddings": embeddings} | sizes | tying,
        "training": {"train_steps": steps, "dropout": [0.1], "attention_dropout": [0]} | batches | learning | running,
    }
    log = run(work, Path(python).with_name("eole"), "train", "-config", write_yaml(work / "eole.yaml", config))
    return harmonic_mean(map(float, re.findall(r"/\s*(\d+) tok/s", log)[1:]))


def joey(work: Path, python: str, steps: int, sentences: int) -> float:
    side = {"level": "word", "max_length": 100, "voc_file": "pieces"}
    stack = {"type": "recurrent", "rnn_type": "gru", "hidden_size": 512, "num_layers": 1, "dropout": 0.1}
    decoder = {"hidden_dropout": 0.1, "attention": "bahdanau", "input_feeding": True, "init_hidden": "bridge"}
    learning = {"optimizer": "adam", "learning_rate": 5e-4, "scheduling": "exponential", "decrease_factor": 1.0}
    batches = {"batch_type": "sentence", "batch_size": sentences, "shuffle": False, "normalization": "tokens"}
    languages = {"src": side | {"lang": "de"}, "trg": side | {"lang": "en"}}
    config = {
        "name": "rnn",
        "joeynmt_version": "2.3.0",
        "model_dir": "joey",
        "use_cuda": False,
        "data": {"train": "sorted", "dev": "data/valid", "dataset_type": "plain"} | languages,
        "testing": {"eval_metrics": ["bleu"]},
        "training": {"updates": steps, "logging_freq": WARM_UP, "validation_freq": 10**6} | learning | batches,
        "model": {
            "tied_embeddings": True,
            "encoder": stack | {"embeddings": {"embedding_dim": 256}, "bidirectional": True},
            "decoder": stack | {"embeddings": {"embedding_dim": 256}} | decoder,
        },
    }
    log = run(work, python, "-m", "joeynmt", "train", write_yaml(work / "joey.yaml", config), "--skip-test")
    return harmonic_mean(map(float, re.findall(r"Tokens per Sec:\s*(\d+)", log)[1:]))


def ours(work: Path, corpora: dict, model: dict, steps: int) -> float:
    training = {"optimizer": "adam", "clip": None, "log_steps": WARM_UP, "valid_steps": steps}
    objective = {"name": "ce", "label_smoothing": 0}
    config = corpora | {"model": model, "objective": objective, "training": training, "batch_tokens": BATCH_TOKENS}
    recipe = write_yaml(work / "payoff.yaml", config | {"steps": steps, "device": "cpu"})
    run(work, sys.executable, "-m", "payoff", "train", recipe, "--out", model["name"])
    lines = map(json.loads, (work / model["name"] / "metrics.jsonl").read_text().splitlines())
    first, *_, last = (line for line in lines if line["step"] >= WARM_UP)
    return (last["target_tokens"] - first["target_tokens"]) / (last["train_seconds"] - first["train_seconds"])


def raml_costs(work: Path, corpora: dict, model: str, steps: int) -> list[float]:
    """Updates on the same sources take turns in one process, so that drift in the machine cancels."""
    with ExitStack() as stack, without_denormals():
        trainers = []
        for number, objective in enumerate(
            ["ce", *({"name": "raml", "tau": 0.7, "samples": count} for count in (1, 3))]
        ):
            config = load_config(None, corpora | {"model": model, "objective": objective, "device": "cpu"})
            trainers.append(assemble(config, RunFolder(work / f"{model}-{number}"), stack))
        ratios = []
        for _ in range(steps):
            seconds = []
            for trainer in trainers:
                start = time.perf_counter()
                trainer.update()
                seconds.append(time.perf_counter() - start)
            ratios.append([own / seconds[0] for own in seconds[1:]])
    return [median(column) for column in zip(*ratios[1:], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--eole", required=True, help="the Python of eole's environment")
    parser.add_argument("--joey", required=True, help="the Python of Joey NMT's environment")
    parser.add_argument("--steps", type=int, default=30)
    options = parser.parse_args()
    multi30k = Path(os.environ["PAYOFF_DATA"], "multi30k").resolve()
    with tempfile.TemporaryDirectory() as name:
        work, steps = Path(name), options.steps
        for language, line in (("de", "Ein Hund läuft."), ("en", "A dog runs.")):
            (work / f"one.{language}").write_text(line + "\n", "utf-8")
        corpora = {"langs": "de-en", "train": str(multi30k / "train"), "valid": str(work / "one")}
        sentences = segment(work, corpora)
        print("| Model | payoff, tokens/s | Peer, tokens/s | Ratio | RAML, 1 sample | RAML, 3 samples |")
        print("| --- | --- | --- | --- | --- | --- |")
        for model, peer, theirs in [
            ({"name": "transformer-small", "activation_dropout": 0.1}, "eole", eole(work, options.eole, steps)),
            ({"name": "cgru-small", "dropout": 0.1}, "Joey NMT", joey(work, options.joey, steps, sentences)),
        ]:
            own = ours(work, corpora, model, steps)
            one, three = raml_costs(work, corpora, model["name"], steps // 3)
            cells = f"{own:,.0f} | {theirs:,.0f} ({peer}) | {own / theirs:.2f}× | {one:.3f}× | {three:.2f}×"
            print(f"| `{model['name']}` | {cells} |", flush=True)


if __name__ == "__main__":
    main()
