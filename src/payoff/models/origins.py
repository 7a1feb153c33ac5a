"""From what a user calls a model, a folder or a hub name, to the model."""

import hashlib
import re
from os import PathLike, fspath
from pathlib import Path

from payoff.errors import PayoffError
from payoff.models.storage import CONFIG, WEIGHTS, TrainedModel, model_folder
from payoff.text.base import MANIFEST


def _is_library_folder(path: Path) -> bool:
    return (
        (path / CONFIG).is_file()
        and not (path / MANIFEST).exists()
        and b'"format_version"' not in (path / CONFIG).read_bytes()
    )


def is_hub_name(name: str) -> bool:
    """`runs/typo` is a mistyped folder if `runs` exists."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not Path(name.split("/")[0]).exists()


def load_model(name: PathLike[str] | str, langs: str | None = None, prefix: str | None = None) -> TrainedModel:
    path = Path(name).expanduser()
    if _is_library_folder(path) or (isinstance(name, str) and is_hub_name(name)):
        from payoff.models.pretrained.loading import load_pretrained

        return load_pretrained(fspath(path) if path.exists() else fspath(name), langs, prefix)
    trained = TrainedModel.load(path)
    trained.blueprint.require_langs(langs)
    return trained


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
