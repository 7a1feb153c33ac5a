"""How each toolkit trains a model of a given size on the same pieces, and how fast.

All get plain Adam, dropout 0.1 at the same sites and no label smoothing. Each peer needs an environment of its
own: eole 0.6.4, Joey NMT 2.3.0.
"""

import json
import random
import re
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import harmonic_mean
from typing import NamedTuple

import torch
from measuring import PAYOFF, run, seconds, write_lines, write_yaml

from payoff.devices import cpu_features, keep_freed_memory, without_denormals
from payoff.models.presets import PRESETS

WARM_UP = 10
"""Updates that are not counted in a rate."""


class Rate(NamedTuple):
    tokens: float
    """Target tokens a second."""
    warm_up: float
    """Seconds that the uncounted updates took."""


@dataclass
class Job:
    """`work` holds `data/train.de` and `data/train.en`, as pieces with spaces between them."""

    work: Path
    preset: str
    batch_tokens: int
    steps: int
    device: str = "cpu"
    low_precision: bool = True
    """Whether the peers multiply in bfloat16, where the device has it."""

    @property
    def bfloat16(self) -> bool:
        return self.low_precision and (self.device != "cpu" or "avx512bf16" in cpu_features())

    @property
    def sizes(self):
        return PRESETS[self.preset].model

    @property
    def recurrent(self) -> bool:
        return self.sizes.architecture == "cgru"

    @cached_property
    def pairs(self) -> list[tuple[list[str], list[str]]]:
        sides = ((self.work / f"data/train.{side}").read_text("utf-8").splitlines() for side in ("de", "en"))
        return [(source.split(), target.split()) for source, target in zip(*sides, strict=True)]

    @cached_property
    def pieces(self) -> list[str]:
        return list(dict.fromkeys(piece for pair in self.pairs for side in pair for piece in side))

    def sorted_batches(self) -> list[list[tuple[list[str], list[str]]]]:
        """The best case of a toolkit that pads, and doesn't group by length itself."""
        pairs = sorted(self.pairs, key=lambda pair: (len(pair[1]), len(pair[0])))
        size = round(self.batch_tokens * len(pairs) / sum(len(target) + 1 for _, target in pairs))
        starts = random.Random(0).sample(range(0, len(pairs) - size, size), len(pairs) // size - 1)
        return [pairs[start : start + size] for start in starts]

    def one_pair(self) -> str:
        """A validation corpus that costs nothing."""
        for side, pieces in zip(("de", "en"), min(self.pairs, key=lambda pair: len(pair[0])), strict=True):
            write_lines(self.work / f"one.{side}", [" ".join(pieces)])
        return "one"


def payoff_rate(job: Job) -> Rate:
    out, dropout = Path(tempfile.mkdtemp(dir=job.work)), {} if job.recurrent else {"activation_dropout": 0.1}
    plain = {"optimizer": "adam", "clip": None, "dropout_epochs": 0}
    config = {
        "langs": "de-en",
        "train": "data/train",
        "valid": job.one_pair(),
        "tokenizer": {"name": "segmented"},
        "vocab_size": len(job.pieces) + 4,
        "model": {"name": job.preset, "dropout": 0.1} | dropout,
        "objective": {"name": "ce", "label_smoothing": 0},
        "training": plain | {"log_steps": WARM_UP, "valid_steps": job.steps},
        "batch_tokens": job.batch_tokens,
        "steps": job.steps,
        "device": job.device,
    }
    run(job.work, *PAYOFF, "train", write_yaml(job.work / "payoff.yaml", config), "--out", out)
    lines = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    first, *_, last = (line for line in lines if line["step"] >= WARM_UP)
    tokens, spent = (last[key] - first[key] for key in ("target_tokens", "train_seconds"))
    return Rate(tokens / spent, first["train_seconds"])


def eole_config(job: Job) -> dict:
    sizes = job.sizes
    if job.recurrent:
        model = {
            "architecture": "rnn",
            "hidden_size": sizes.state_size,
            "layers": 1,
            "embeddings": {"word_vec_size": sizes.embedding_size, "position_encoding_type": None},
            "encoder": {"encoder_type": "brnn", "rnn_type": "GRU"},
            "decoder": {"decoder_type": "rnn", "rnn_type": "GRU", "global_attention": "mlp"},
        }
    else:
        model = {
            "architecture": "transformer",
            "hidden_size": sizes.width,
            "layers": sizes.encoder_layers,
            "heads": sizes.heads,
            "transformer_ff": sizes.feed_forward,
            "embeddings": {"word_vec_size": sizes.width, "position_encoding_type": "SinusoidalInterleaved"},
            "share_decoder_embeddings": True,
        }
    # Its batch size counts padding.
    batches = {"batch_type": "tokens", "batch_size": job.batch_tokens * 11 // 10, "batch_size_multiple": 1}
    learning = {"optim": "adam", "learning_rate": 5e-4, "max_grad_norm": 0, "param_init_method": "xavier_uniform"}
    running = {"train_steps": job.steps, "bucket_size": len(job.pairs), "self_attn_backend": "pytorch"}
    running |= {"num_workers": 0} if job.device == "cpu" else {"gpu_ranks": [0]}
    running |= {"compute_dtype": "bf16" if job.bfloat16 else "fp32"}
    rest = {"dropout": [0.1], "attention_dropout": [0], "normalization": "tokens", "model_path": "eole"}
    return {
        "data": {"train": {"path_src": "data/train.de", "path_tgt": "data/train.en"}},
        "src_vocab": write_lines(job.work / "counts", (f"{piece}\t1" for piece in job.pieces)).name,
        "src_vocab_size": len(job.pieces) + 4,
        "share_vocab": True,
        "seed": 1,
        "report_every": WARM_UP,
        "model": model | {"share_embeddings": True},
        "training": batches | learning | running | rest,
    }


def run_eole(work: Path, python: str, command: str, config: dict) -> str:
    return run(work, Path(python).with_name("eole"), command, "-config", write_yaml(work / "eole.yaml", config))


def eole_rate(job: Job, python: str) -> Rate:
    log = run_eole(job.work, python, "train", eole_config(job))
    return _logged_rate(job, r"/\s*(\d+) tok/s", log)


def joey_rate(job: Job, python: str) -> Rate:
    """Its recurrent model is one GRU with input feeding. On a GPU it has float16, but no bfloat16."""
    batches, on_gpu = job.sorted_batches(), job.device != "cpu"
    for side, language in enumerate(("de", "en")):
        write_lines(job.work / f"sorted.{language}", (" ".join(pair[side]) for batch in batches for pair in batch))
    side = {"level": "word", "max_length": 100, "voc_file": write_lines(job.work / "pieces", job.pieces).name}
    languages = {"src": side | {"lang": "de"}, "trg": side | {"lang": "en"}}
    stack = {"type": "recurrent", "rnn_type": "gru", "hidden_size": job.sizes.state_size, "dropout": 0.1}
    decoder = {"hidden_dropout": 0.1, "attention": "bahdanau", "input_feeding": True, "init_hidden": "bridge"}
    learning = {"optimizer": "adam", "learning_rate": 5e-4, "scheduling": "exponential", "decrease_factor": 1.0}
    batching = {"batch_type": "sentence", "batch_size": len(batches[0]), "shuffle": False, "normalization": "tokens"}
    steps = {"updates": job.steps, "epochs": job.steps, "logging_freq": WARM_UP, "validation_freq": 10**6}
    config = {
        "name": "rnn",
        "joeynmt_version": "2.3.0",
        "model_dir": "joey",
        "use_cuda": on_gpu,
        "fp16": on_gpu,
        "data": {"train": "sorted", "dev": job.one_pair(), "dataset_type": "plain"} | languages,
        "testing": {"eval_metrics": ["bleu"]},
        "training": steps | learning | batching | {"overwrite": True},
        "model": {"tied_embeddings": True}
        | {
            name: stack | {"num_layers": 1, "embeddings": {"embedding_dim": job.sizes.embedding_size}} | own
            for name, own in (("encoder", {"bidirectional": True}), ("decoder", decoder))
        },
    }
    log = run(job.work, python, "-m", "joeynmt", "train", write_yaml(job.work / "joey.yaml", config), "--skip-test")
    return _logged_rate(job, r"Tokens per Sec:\s*(\d+)", log)


def _logged_rate(job: Job, pattern: str, log: str) -> Rate:
    first, *rest = map(float, re.findall(pattern, log))
    return Rate(harmonic_mean(rest), WARM_UP * job.batch_tokens / first)


def transformers_rate(job: Job) -> Rate:
    """A plain loop over M2M100, with every batch on the device beforehand."""
    from transformers import M2M100Config, M2M100ForConditionalGeneration

    keep_freed_memory()
    sizes, ids, pad, end = job.sizes, {piece: number for number, piece in enumerate(job.pieces, 4)}, 1, 2
    shape = {"layers": sizes.encoder_layers, "attention_heads": sizes.heads, "ffn_dim": sizes.feed_forward}
    stacks = {
        f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in (shape | {"layerdrop": 0.0}).items()
    }
    config = M2M100Config(
        vocab_size=len(ids) + 4, d_model=sizes.width, attention_dropout=0.0, activation_dropout=0.1, **stacks
    )
    model = M2M100ForConditionalGeneration(config).to(job.device).train()
    optimizer = torch.optim.Adam(model.parameters(), 5e-4, fused=True)

    def padded(rows: tuple[list[str], ...], filler: int) -> torch.Tensor:
        numbered = [torch.tensor([*map(ids.get, row), end]) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(numbered, batch_first=True, padding_value=filler).to(job.device)

    def train(batches: list[tuple[torch.Tensor, torch.Tensor]]) -> None:
        for sources, labels in batches:
            with torch.autocast(model.device.type, torch.bfloat16, enabled=job.bfloat16):
                loss = model(sources, attention_mask=sources != pad, labels=labels, use_cache=False).loss
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    sides = (zip(*batch, strict=True) for batch in job.sorted_batches()[: job.steps])
    batches = [(padded(sources, pad), padded(targets, -100)) for sources, targets in sides]
    with without_denormals():
        warm_up, spent = seconds(train, batches[:WARM_UP]), seconds(train, batches[WARM_UP:])
    return Rate(sum(int((labels >= 0).sum()) for _, labels in batches[WARM_UP:]) / spent, warm_up)


def peer_rates(job: Job, eole: str | None, joey: str | None) -> dict[str, Rate]:
    """Of the peers that are installed and have this architecture."""
    precision = "bfloat16" if job.bfloat16 else "float32"
    rates = {f"eole, {precision}": eole_rate(job, eole)} if eole else {}
    if not job.recurrent:
        return rates | {f"transformers, {precision}": transformers_rate(job)}
    return rates | ({"Joey NMT": joey_rate(job, joey)} if joey else {})
