"""Beam search and training on a reward, beside transformers and CTranslate2 with the same weights.

    python benchmarks/searching.py google-t5/t5-small --langs en-de --train multi30k/train --test news.en

The model is any that `payoff export` takes. Loading is not timed, and neither is each side's first batch.
Every side keeps freed memory and flushes denormals, and the peers get their sentences sorted by length.
"""

import argparse
import runpy
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import sacrebleu
import torch
from measuring import Row, print_table, seconds
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import payoff
from payoff.data import Pair, read_lines
from payoff.data.batching import Batch
from payoff.devices import pick_device, without_denormals
from payoff.recipes import load_config
from payoff.training.assembly import assemble
from payoff.training.folder import RunFolder

BEAM, TEMPERATURE, ALPHA = 5, 0.6, 0.005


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


class Contest:
    """One model in payoff, in transformers and, on a CPU, in CTranslate2."""

    def __init__(self, model: str, langs: str | None, work: Path, device: str = "auto") -> None:
        self.model, self.langs, self.work, self.device = model, langs, work, pick_device(device)
        precision = "bfloat16" if self.device.type == "cuda" else "auto"
        self.translator = payoff.load(model, langs=langs, device=device, precision=precision)
        own, folder = self.translator.models[0], self._exported("huggingface")
        prompt = len(own.frame.prompt) if hasattr(own, "frame") else 1
        self.plain = PlainLoop(folder, getattr(own.settings, "prefix", None) or "", prompt, self.device)
        self.peers = {"`generate`": self.plain.translate}
        if self.device.type == "cpu":
            script = runpy.run_path(str(self._exported("ctranslate2") / "translate.py"))
            self.peers["CTranslate2, float32"] = script["translate"]

    def _exported(self, to: str) -> Path:
        return payoff.export(self.model, to, self.work / to, langs=self.langs)

    def beam_rows(self, path: Path, count: int, batch: int, targets: tuple[str, ...] = ("", "")) -> Iterator[Row]:
        """`batch` is the peers' batch size."""
        lines = list(read_lines(path))[:count]
        work = f"Beam {BEAM}, {len(lines):,} lines of {path.name}"
        warm_up = seconds(self.translator.translate, lines[:2], beam=BEAM)
        ours = len(lines) / seconds(self.translator.translate, lines, beam=BEAM, split=False)
        for (name, translate), target in zip(self.peers.items(), targets, strict=False):
            their_warm_up = seconds(translate, lines[:2])
            with without_denormals():
                theirs = len(lines) / seconds(in_sorted_batches, translate, lines, batch)
            yield Row(f"{work}, sentences/s", ours, name, theirs, target)
            if self.device.type != "cpu":
                yield Row(f"{work}, seconds of warm-up", warm_up, name, their_warm_up, inverted=True)

    def tuning_rows(
        self, train: str, objective: str, samples: int, sources: int, updates: int, target: str = ""
    ) -> Iterator[Row]:
        """The two sides take turns, on the same sources. A tiny rate keeps their weights alike."""
        settings = {
            "langs": self.langs,
            "train": train,
            "model": self.model,
            "objective": {"name": objective, "samples": samples, "temperature": TEMPERATURE},
            "reward": "chrf",
            "batch_sentences": sources,
            "training": {"learning_rate": 1e-5},
            "device": str(self.device),
        }
        with ExitStack() as stack, without_denormals():
            trainer = assemble(load_config(None, settings), RunFolder(self.work / objective), stack)
            times = []
            for ids in trainer.data.epoch(1, 0, sources, False, trainer.config.training.sort_window)[: updates + 1]:
                pairs = Batch.of(trainer.data, ids, ()).pairs
                times.append((seconds(trainer.update), seconds(self.plain.update, pairs, samples, objective)))
        ours, theirs = (sources * updates / sum(side) for side in zip(*times[1:], strict=True))
        work = f"`{objective}` on chrF, {samples} samples for each of {sources} sources"
        yield Row(f"{work}, sources/s", ours, "plain loop", theirs, target)
        if self.device.type != "cpu":
            yield Row(f"{work}, seconds of warm-up", times[0][0], "plain loop", times[0][1], inverted=True)


def rows(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    contest = Contest(options.model, options.langs, work)
    for path in options.test:
        yield from contest.beam_rows(path, options.lines, options.peer_batch)
    for objective in options.objectives if options.train else ():
        yield from contest.tuning_rows(options.train, objective, options.samples, 16, options.updates)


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
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print_table(rows(options, Path(folder)))


if __name__ == "__main__":
    main()
