"""Beam search and training on a reward, beside transformers and CTranslate2 with the same weights.

    python benchmarks/searching.py google-t5/t5-small --langs en-de --train multi30k/train --test news.en

The model is any that `payoff export` takes. Loading is not timed, and neither is each side's first batch.
Every side keeps freed memory and flushes denormals, and the peers get their sentences sorted by length.
"""

import argparse
import runpy
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import sacrebleu
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import payoff
from payoff.data import Pair, read_lines
from payoff.data.batching import Batch
from payoff.devices import pick_device, without_denormals
from payoff.recipes import load_config
from payoff.training.folder import RunFolder
from payoff.training.run import assemble

BEAM, SOURCES, TEMPERATURE, ALPHA = 5, 16, 0.6, 0.005


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def print_row(work: str, ours: float, peer: str, theirs: float) -> None:
    print(f"| {work} | {ours:.2f} | {theirs:.2f} ({peer}) | {ours / theirs:.2f}× |", flush=True)


class PlainLoop:
    """What a user would write with transformers and sacreBLEU."""

    def __init__(self, folder: Path, prefix: str, prompt: int, device: torch.device) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.model = AutoModelForSeq2SeqLM.from_pretrained(folder).to(device).eval()
        self.optimizer = torch.optim.Adam(self.model.parameters(), 1e-5, fused=True)
        self.prefix, self.prompt, self.chrf = prefix, prompt, sacrebleu.CHRF()
        self.precision = torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda")

    def generate(self, sources: list[str], **options: object) -> tuple[dict, torch.Tensor, list[str]]:
        batch = self.tokenizer([self.prefix + text for text in sources], padding=True, return_tensors="pt")
        batch, longest = batch.to(self.model.device), 3 * batch.input_ids.shape[1] + 10
        with self.precision:
            written = self.model.generate(**batch, max_length=longest, **options)
        return batch, written, self.tokenizer.batch_decode(written[:, self.prompt :], skip_special_tokens=True)

    def translate(self, sources: list[str]) -> list[str]:
        return self.generate(sources, num_beams=BEAM, early_stopping=True)[2]

    def update(self, pairs: list[Pair], samples: int, objective: str) -> None:
        sampling = {"do_sample": True, "num_beams": 1, "top_k": 0, "temperature": TEMPERATURE}
        batch, written, texts = self.generate([pair.source for pair in pairs], num_return_sequences=samples, **sampling)
        scores = [
            self.chrf.sentence_score(text, [pairs[row // samples].target]).score for row, text in enumerate(texts)
        ]
        rewards = torch.tensor(scores, device=written.device).view(-1, samples) / 100
        repeated = {name: value.repeat_interleave(samples, 0) for name, value in batch.items()}
        with self.precision:
            logits = self.model(**repeated, decoder_input_ids=written[:, :-1]).logits
        losses = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1).float(),
            written[:, 1:].flatten(),
            ignore_index=self.tokenizer.pad_token_id,
            reduction="none",
        )
        log_probs = -losses.view(len(pairs), samples, -1).sum(2)
        if objective == "mrt":
            loss = ((ALPHA * log_probs).softmax(1) * (1 - rewards)).sum(1).mean()
        else:
            loss = -(log_probs * (rewards - rewards.mean(1, True)) / (rewards.std(1, keepdim=True) + 1e-6)).mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()


def in_sorted_batches(translate: Callable[[list[str]], list[str]], lines: list[str], size: int) -> None:
    ordered = sorted(lines, key=len, reverse=True)
    for start in range(0, len(ordered), size):
        translate(ordered[start : start + size])


def time_translating(translator, peers: dict[str, Callable], path: Path, count: int, batch: int) -> None:
    lines = list(read_lines(path))[:count]
    translator.translate(lines[:2], beam=BEAM)
    ours = len(lines) / seconds(lambda: translator.translate(lines, beam=BEAM, split=False))
    for name, translate in peers.items():
        translate(lines[:2])
        theirs = len(lines) / seconds(lambda: in_sorted_batches(translate, lines, batch))  # noqa: B023
        print_row(f"Beam {BEAM}, {len(lines)} lines of {path.name}", ours, name, theirs)


def time_tuning(options: argparse.Namespace, plain: PlainLoop, objective: str, work: Path) -> None:
    """The two sides take turns, on the same sources. A tiny rate keeps their weights alike."""
    settings = {
        "langs": options.langs,
        "train": options.train,
        "model": options.model,
        "objective": {"name": objective, "samples": options.samples, "temperature": TEMPERATURE},
        "reward": "chrf",
        "batch_sentences": SOURCES,
        "training": {"learning_rate": 1e-5},
    }
    with ExitStack() as stack:
        trainer = assemble(load_config(None, settings), RunFolder(work / objective), stack)
        times = []
        for ids in trainer.data.epoch(1, 0, SOURCES, False, trainer.config.training.sort_window)[: options.updates + 1]:
            pairs = Batch.of(trainer.data, ids, ()).pairs
            times.append((seconds(trainer.update), seconds(lambda: plain.update(pairs, options.samples, objective))))  # noqa: B023
    ours, theirs = (SOURCES * options.updates / sum(side) for side in zip(*times[1:], strict=True))
    print_row(f"`{objective}`, {options.samples} samples, {SOURCES} sources an update", ours, "plain loop", theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--langs")
    parser.add_argument("--train", help="a corpus to tune on")
    parser.add_argument("--test", type=Path, nargs="*", default=[], help="files to translate")
    parser.add_argument("--lines", type=int, default=128)
    parser.add_argument("--peer-batch", type=int, default=32)
    parser.add_argument("--objectives", nargs="+", default=["mrt"], choices=["mrt", "grpo"])
    parser.add_argument("--samples", type=int, default=8)
    parser.add_argument("--updates", type=int, default=3)
    options, device = parser.parse_args(), pick_device()
    with without_denormals(), tempfile.TemporaryDirectory() as name:
        translator = payoff.load(options.model, langs=options.langs)
        model, work = translator.models[0], Path(name)
        folder = payoff.export(options.model, "huggingface", work / "huggingface", langs=options.langs)
        prompt = len(model.frame.prompt) if hasattr(model, "frame") else 1
        plain = PlainLoop(folder, getattr(model.settings, "prefix", None) or "", prompt, device)
        peers = {"`generate`": plain.translate}
        if device.type == "cpu" and options.test:
            folder = payoff.export(options.model, "ctranslate2", work / "ctranslate2", langs=options.langs)
            peers["CTranslate2, float32"] = runpy.run_path(str(folder / "translate.py"))["translate"]
        print("| Work | payoff, sentences/s | Peer | Ratio |\n| --- | --- | --- | --- |")
        for path in options.test:
            time_translating(translator, peers, path, options.lines, options.peer_batch)
        for objective in options.objectives if options.train else ():
            time_tuning(options, plain, objective, work)


if __name__ == "__main__":
    main()
