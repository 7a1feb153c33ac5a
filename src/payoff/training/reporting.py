"""What a run tells its user: `metrics.jsonl`, the log, a progress bar and, if asked, TensorBoard."""

import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from payoff.errors import missing_extra
from payoff.progress import activity
from payoff.training.folder import RunFolder
from payoff.training.state import RunState

log = logging.getLogger(__name__)

_UNSHOWN = ("valid_score", "valid_distinct", "valid_copies", "valid_precision", "gradient_norm")


class Reporter:
    def __init__(self, folder: RunFolder, tensorboard: bool, writes: bool) -> None:
        self.folder, self.tensorboard, self.writes = folder, tensorboard and writes, writes
        self.writer: Any = None
        self.status = "Making the first update"
        console = Console(stderr=True)
        shown = console.file.isatty() and log.isEnabledFor(logging.INFO)
        self.bar = Progress(
            BarColumn(bar_width=20),
            TextColumn("{task.description}"),
            console=console,
            transient=True,
            disable=not shown,
        )
        self.task = self.bar.add_task("", total=None)

    @contextmanager
    def opened(self, step: int) -> Iterator[None]:
        with ExitStack() as stack:
            if self.tensorboard:
                try:
                    from torch.utils.tensorboard import SummaryWriter
                except ImportError as error:
                    raise missing_extra("training.tensorboard", "tensorboard") from error
                writer = SummaryWriter(str(self.folder.path / "tensorboard"), purge_step=step + 1)
                self.writer = stack.enter_context(writer)
            if not self.bar.disable:
                stack.enter_context(self.bar)
            else:
                stack.enter_context(activity(lambda: self.status))
            yield

    def advance(self, state: RunState, progress: float | None) -> None:
        self.status = f"step {state.step:,}  {_pace(state, progress)}"
        self.bar.update(self.task, description=self.status, total=progress and 1, completed=progress or 0)

    def record(
        self, state: RunState, progress: float | None, figures: dict[str, float], examples: dict[str, Any] | None = None
    ) -> None:
        if not self.writes:
            return
        totals = ("step", "epoch", "train_seconds", "target_tokens", "source_sentences")
        line = {name: getattr(state, name) for name in totals} | figures
        self.folder.append_metrics(line | ({"examples": examples} if examples else {}))
        if self.writer:
            for name, value in figures.items():
                self.writer.add_scalar(name, value, state.step)
        shown = [
            f"{name} {value:.4g}"
            for name, value in figures.items()
            if re.sub(r"^valid\d+", "valid", name) not in _UNSHOWN
        ]
        pace = [_pace(state, progress)] if "loss" in figures and state.step > 1 else []
        log.info("step %d  %s", state.step, "  ".join(shown + pace))
        if examples:
            log.info("  source %s", _printable(examples["source"]))
            for candidate in examples["candidates"]:
                log.info("  %6.3f %s", candidate["reward"], _printable(candidate["text"]))


def _pace(state: RunState, progress: float | None) -> str:
    done, unit = (state.target_tokens, "tokens") if state.target_tokens else (state.source_sentences, "sources")
    speed = f"{done / max(state.train_seconds, 1e-9):,.0f} {unit}/s"
    if not progress:
        return speed
    return f"{speed}  {timedelta(seconds=round(state.train_seconds * (1 / progress - 1)))} left"


def _printable(text: str) -> str:
    """A model can write any byte, a terminal's control codes included."""
    return "".join(character if character.isprintable() else " " for character in text[:300])
