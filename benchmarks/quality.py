"""From raw text to a BLEU score on Multi30k's test2016: payoff's defaults, and eole with a tuned recipe.

Both schedules fall to zero, so each budget needs a run of its own. A time is that of the whole commands, with
learning the subwords and, for payoff, five validations and compiling its kernels afresh.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import sacrebleu
from measuring import PAYOFF, Row, corpus, run, seconds, write_lines
from sentencepiece import SentencePieceProcessor
from toolkits import Job, eole_config, run_eole
from training import as_options, multi30k, segment_multi30k

from payoff.data import read_segments


def bleu(hypotheses: list[str], split: str = "test2016") -> float:
    return sacrebleu.corpus_bleu(hypotheses, [read_segments(corpus(f"multi30k/{split}.en"))]).score


def with_payoff(work: Path, out: str, **settings: object) -> tuple[float, float]:
    """Seconds and BLEU. The model stays in `work / out`."""
    fresh = work / f"{out}-caches"
    fresh.mkdir()
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(fresh)):
        spent = seconds(run, fresh, *PAYOFF, "train", *as_options(multi30k() | settings | {"out": work / out}))
        run(work, *PAYOFF, "translate", out, "-i", corpus("multi30k/test2016.de"), "-o", f"{out}.txt")
    return spent, bleu(read_segments(work / f"{out}.txt"))


def tuned_eole(job: Job) -> dict:
    """The best of the recipes in docs/benchmarks.md."""
    config = eole_config(job)
    config["model"]["embeddings"] |= {"position_encoding_type": "Rotary", "normalize": True}
    config["model"]["rope_config"] = {"rotary_interleave": False}
    config["training"] |= {
        "param_init_method": "normal",
        "param_init": 0.03,
        "learning_rate": 1.5e-3,
        "adam_beta2": 0.98,
        "max_grad_norm": 1,
        "label_smoothing": 0.1,
        "decay_method": "cosine",
        "warmup_steps": job.steps * 15 // 100,
        "bucket_size": 500,
        "save_checkpoint_steps": job.steps,
    }
    return config


def with_eole(work: Path, python: str, steps: int, split: str = "test2016") -> tuple[float, float]:
    spent = seconds(segment_multi30k, work)
    spent += seconds(run_eole, work, python, "train", tuned_eole(Job(work, "transformer-small", 1000, steps)))
    pieces = SentencePieceProcessor(str(work / "data/tokenizer/joint.spm"))
    sources = pieces.encode(read_segments(corpus(f"multi30k/{split}.de")), out_type=str)
    files = {
        "model_path": "eole",
        "src": write_lines(work / "test.de", map(" ".join, sources)).name,
        "output": "test.en",
    }
    search = {"beam_size": 5, "max_length": 80, "batch_size": 64, "batch_type": "sents"}
    run_eole(work, python, "predict", files | search | {"compute_dtype": "fp32", "self_attn_backend": "pytorch"})
    return spent, bleu(pieces.decode([line.split() for line in read_segments(work / "test.en")]), split)


def race_rows(work: Path, steps: int, eole: str, eole_steps: int) -> Iterator[Row]:
    (ours, our_bleu), (theirs, their_bleu) = with_payoff(work, "race", steps=steps), with_eole(work, eole, eole_steps)
    yield Row("From raw text to the next row's BLEU, seconds", ours, "eole, tuned", theirs, "2×", inverted=True)
    yield Row("BLEU on test2016 after that time", our_bleu, "eole, tuned", their_bleu, "38")


def quarter_hour_rows(work: Path) -> Iterator[Row]:
    spent, score = with_payoff(work, "quarter", minutes=15)
    yield Row("BLEU on test2016 after `--minutes 15`", score, target="41")
    yield Row("That command's seconds outside updates: preparing, validating and saving", spent - 15 * 60)
