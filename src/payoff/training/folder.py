"""The run folder: who may write it, and the files in it."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml
from torch import Tensor

from payoff.atomic import exclusively, is_vacant, naming_failures, write_text
from payoff.errors import PayoffError
from payoff.models.storage import WEIGHTS, TrainedModel
from payoff.models.tensor_files import TensorFile, require_format, write_tensors
from payoff.training.state import RunState
from payoff.yaml_text import parse_yaml

log = logging.getLogger(__name__)

CHECKPOINT_VERSION = 1
_MARKER = ".payoff-run"


class RunFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser()
        self.config = self.path / "config.yaml"
        self.metrics = self.path / "metrics.jsonl"
        self.model = self.path / "model"
        self.checkpoint = self.path / "checkpoint.safetensors"
        self.snapshots = self.path / "snapshots"
        self.withheld = self.path / "withheld.json"

    @property
    def has_begun(self) -> bool:
        return self.checkpoint.exists() or (self.model / WEIGHTS).exists()

    def require_own(self) -> None:
        """Refuses a folder in which a run would destroy something."""
        if not is_vacant(self.path) and not (self.path / _MARKER).exists():
            raise PayoffError(f"{self.path} exists and is not a payoff run. Choose a new or empty folder for --out.")
        if (self.model / WEIGHTS).exists() and not self.checkpoint.exists():
            raise PayoffError(
                f"{self.path} holds a model but no checkpoint to resume from. To train it further, pass it as "
                "--model, with another folder for --out."
            )

    @contextmanager
    def held(self) -> Iterator[None]:
        self.require_own()
        with exclusively(self.path, _MARKER, "run"):
            for folder in (self.path, self.model, self.snapshots):
                for leftover in (*folder.glob(".*.partial"), *folder.glob(".tmp??????")):
                    leftover.unlink()
            yield

    def read_config(self) -> dict[str, Any]:
        try:
            return dict(parse_yaml(self.config.read_bytes()))
        except (OSError, yaml.YAMLError, TypeError, ValueError) as error:
            raise PayoffError(f"Can't read {self.config}: it is missing or damaged.") from error

    def read_withheld(self) -> list[str]:
        """The sources that are kept out of this run's training, since a study tests on them."""
        try:
            return json.loads(self.withheld.read_bytes()) if self.withheld.exists() else []
        except ValueError as error:
            raise PayoffError(f"Can't read {self.withheld}: it is damaged.") from error

    def write_withheld(self, sources: Sequence[str]) -> None:
        if sources:
            write_text(self.withheld, json.dumps(sorted(sources), ensure_ascii=False, indent=0) + "\n")
        else:
            self.withheld.unlink(missing_ok=True)

    def read_checkpoint(self) -> TensorFile | None:
        if not self.checkpoint.exists():
            return None
        file = TensorFile(self.checkpoint)
        require_format(self.checkpoint, file.header.get("format_version"), CHECKPOINT_VERSION)
        return file

    def write_checkpoint(self, tensors: dict[str, Tensor], state: RunState, identity: dict[str, Any]) -> None:
        state.log_bytes = self.metrics.stat().st_size if self.metrics.exists() else 0
        header = {"format_version": CHECKPOINT_VERSION, "state": asdict(state), "identity": identity}
        write_tensors(self.checkpoint, tensors, header)

    def write_snapshot(self, trained: TrainedModel, step: int, keep: int) -> None:
        if keep:
            self.snapshots.mkdir(exist_ok=True)
            trained.save_weights(self.snapshot(step))
            for old in self.snapshot_files()[:-keep]:
                old.unlink()

    def snapshot(self, step: int) -> Path:
        return self.snapshots / f"step-{step:09}.safetensors"

    def snapshot_files(self) -> list[Path]:
        return sorted(self.snapshots.glob("step-*.safetensors"))

    def append_metrics(self, line: dict[str, Any]) -> None:
        with naming_failures(self.metrics), self.metrics.open("ab") as file:
            file.write(json.dumps(line, ensure_ascii=False).encode() + b"\n")

    def rewind_metrics(self, size: int) -> int:
        """To the whole lines among its first `size` bytes. Returns their size."""
        kept = self._metrics_bytes()[:size]
        if len(kept) < size:
            log.warning(
                "%s was cut short, so its curves have a gap. The model and the checkpoint are whole.", self.metrics
            )
        size = kept.rfind(b"\n") + 1
        if self.metrics.exists():
            os.truncate(self.metrics, size)
        return size

    def read_metrics(self) -> list[dict[str, Any]]:
        """Without any damaged line."""
        lines = []
        for line in self._metrics_bytes().splitlines():
            with suppress(ValueError):
                lines.append(json.loads(line))
        return [line for line in lines if isinstance(line, dict)]

    def _metrics_bytes(self) -> bytes:
        return self.metrics.read_bytes() if self.metrics.exists() else b""
