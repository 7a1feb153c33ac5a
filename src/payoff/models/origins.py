"""From what a user calls a model, a folder or a hub name, to the model."""

import hashlib
import logging
import re
from os import PathLike, fspath
from pathlib import Path

from payoff.errors import PayoffError
from payoff.models.history import History
from payoff.models.storage import CONFIG, WEIGHTS, TrainedModel, model_folder
from payoff.text.base import MANIFEST

log = logging.getLogger(__name__)

_USUAL_FOLDERS = {"run", "runs", "model", "models", "out", "output", "outputs", "checkpoints", "studies", "experiments"}


def _is_library_folder(path: Path) -> bool:
    return (
        (path / CONFIG).is_file()
        and not (path / MANIFEST).exists()
        and b'"format_version"' not in (path / CONFIG).read_bytes()
    )


def is_hub_name(name: str) -> bool:
    """`mine/typo` is a mistyped folder if `mine` exists, and so its name is not sent to the hub."""
    owner = name.split("/")[0]
    is_local = Path(owner).exists() or owner.lower() in _USUAL_FOLDERS
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not is_local


def _is_pretrained(name: PathLike[str] | str) -> bool:
    return _is_library_folder(Path(name).expanduser()) or (isinstance(name, str) and is_hub_name(name))


def load_model(name: PathLike[str] | str, langs: str | None = None, prefix: str | None = None) -> TrainedModel:
    path = Path(name).expanduser()
    if _is_pretrained(name):
        from payoff.models.pretrained.loading import load_pretrained

        return load_pretrained(fspath(path) if path.exists() else fspath(name), langs, prefix)
    trained = TrainedModel.load(path)
    trained.blueprint.require_langs(langs)
    return trained


def history_of(name: PathLike[str] | str) -> History:
    is_pretrained = _is_pretrained(name)
    recorded = None if is_pretrained else History.load(model_folder(name))
    if not (recorded or is_pretrained):
        log.warning(
            "%s has no record of its training data, so nothing can be checked against that. To add one, repeat the "
            "command that trained it.",
            name,
        )
    return recorded or History.unknown(model_digest(name) or fspath(name))


def model_digest(name: PathLike[str] | str) -> str | None:
    """Tells one model's weights from another's. None where the model is no longer there."""
    path = Path(name).expanduser()
    if _is_library_folder(path):
        files = sorted(file for file in path.iterdir() if file.suffix in (".safetensors", ".bin"))
    elif isinstance(name, str) and is_hub_name(name):
        return name
    else:
        try:
            files = [model_folder(path) / WEIGHTS]
        except PayoffError:
            return None
    return "".join(map(_file_digest, files))


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
