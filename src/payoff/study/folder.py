"""The study's folder: who may write it, and its format."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from payoff.atomic import exclusively, is_vacant, write_text
from payoff.errors import PayoffError
from payoff.models.tensor_files import require_format

STUDY_VERSION = 1
_MARKER, _MANIFEST = ".payoff-study", "study.json"


def require_study(path: Path) -> None:
    """Refuses a folder that is neither free nor a study that this release can read."""
    if not is_vacant(path) and not (path / _MARKER).exists():
        raise PayoffError(f"{path} exists and is not a payoff study. Choose a new or empty folder for --out.")
    if (manifest := path / _MANIFEST).exists():
        try:
            version = json.loads(manifest.read_bytes())["format_version"]
        except (ValueError, KeyError, TypeError) as error:
            raise PayoffError(f"Can't read {manifest}: it is damaged ({error}).") from error
        require_format(manifest, version, STUDY_VERSION)


@contextmanager
def holding_study(path: Path) -> Iterator[None]:
    require_study(path)
    with exclusively(path, _MARKER, "study"):
        write_text(path / _MANIFEST, json.dumps({"format_version": STUDY_VERSION}) + "\n")
        yield
