"""What a run's folder must give back for the run to continue, and mending it where it can't."""

import logging
import shutil
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from payoff.atomic import replacing
from payoff.config import EVERY_PIECE, Config
from payoff.data import PreparedData, clean_space
from payoff.errors import PayoffError
from payoff.models.history import History
from payoff.models.origins import history_of
from payoff.models.storage import WEIGHTS, Blueprint
from payoff.models.tensor_files import TensorFile
from payoff.text import Tokenizer
from payoff.training.folder import RunFolder
from payoff.training.identity import READERS

log = logging.getLogger(__name__)


def starting_history(config: Config, folder: RunFolder, checkpoint: TensorFile | None) -> History:
    """That of the model which the run started from, as it was then."""
    own = History.load(folder.model) if checkpoint else None
    if own:
        return History(own.lineage[:-1], own.from_scratch, own.inherited)
    if not config.model.is_trained:
        return History()
    if checkpoint and READERS not in checkpoint.header["identity"]:
        return History.unknown(checkpoint.header["identity"].get("start", config.model.name))
    return history_of(config.model.name)


def stored_blueprint(folder: RunFolder) -> Blueprint | None:
    """None if it is missing or damaged."""
    with suppress(PayoffError):
        return Blueprint.load(folder.model)
    return None


def mend_weights(folder: RunFolder, step: int) -> bool:
    """Whether the best weights, those of `step`, are intact or could be had from their snapshot."""
    best, snapshot = folder.model / WEIGHTS, folder.snapshot(step)
    if _is_intact(best):
        return True
    if not _is_intact(snapshot):
        return False
    log.warning("%s was missing or damaged, and is restored from %s.", best, snapshot)
    with replacing(best) as partial:
        shutil.copyfile(snapshot, partial)
    return True


def _is_intact(path: Path) -> bool:
    with suppress(PayoffError):
        return sum(1 for _ in TensorFile(path).tensors()) > 0
    return False


def migrated_identity(
    before: dict[str, Any], now: dict[str, Any], folder: RunFolder, prepared: PreparedData[Tokenizer]
) -> dict[str, Any]:
    """The identity of a run of release 0.1.0, without the differences that later mends have made."""
    if READERS in before:
        return before
    mended = {}
    for key in ("reward", "select_by"):  # Thai and its like were scored by spaces.
        if before.get(key) and before[key].replace("tok:13a", "tok:char").replace("tok:tercom", "tok:char") == now[key]:
            mended[key] = now[key]
    if now["tokenizer.name"] == "segmented" and now["vocab_size"] == EVERY_PIECE:  # The run keeps its vocabulary.
        mended["vocab_size"] = now["vocab_size"]
    if before["data"] != now["data"] and _names_the_same_corpora(folder, prepared) and _is_read_otherwise(prepared):
        log.warning(
            "%s began when payoff read its corpora less faithfully, so a change to their files can't be noticed. "
            "It continues on the pairs as they are read now.",
            folder.path,
        )
        mended["data"] = now["data"]
    return before | mended


def _names_the_same_corpora(folder: RunFolder, prepared: PreparedData[Tokenizer]) -> bool:
    stored = folder.read_config()
    names = [item["corpus"] for item in stored["train"]], stored["valid"]
    return names == (prepared.train_names, prepared.valid_names if prepared.has_own_valid else [])


def _is_read_otherwise(prepared: PreparedData[Tokenizer]) -> bool:
    """Plain lines, of which no reader takes a note, differ only if their targets have typographic spaces."""
    if any(report.notes for report in (*prepared.reports, *prepared.valid_reports)):
        return True
    blocks = chain(prepared.valid, *(store.blocks() for store in prepared.stores))
    return any(pair.target and pair.target != clean_space(pair.target) for block in blocks for pair in block)
