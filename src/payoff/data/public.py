"""Corpora that are named, not given as files: Multi30k and sacreBLEU's test sets."""

import hashlib
import logging
import os
import shutil
from pathlib import Path

from payoff.atomic import replacing
from payoff.data.cache import cache_folder, locked
from payoff.data.streams import open_bytes
from payoff.errors import PayoffError, unknown
from payoff.languages import Langs, base_language

log = logging.getLogger(__name__)

MULTI30K_URL = "https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw"
MULTI30K_TERMS = (
    "Multi30k is for non-commercial research and education (github.com/multi30k/dataset). "
    "Cite Elliott et al. 2016, Multi30K: Multilingual English-German Image Descriptions."
)
MULTI30K_PARTS = {"multi30k:train": "train", "multi30k:valid": "val", "multi30k:test2016": "test_2016_flickr"}
# Of the decompressed text, so that a mirror may compress it differently.
MULTI30K_SHA256 = {
    "train.de.gz": "2c2b73fd2b548fbcde3a875e0a78d6ee94d498bfdee6bd3eae3945779e9ddf72",
    "train.en.gz": "460a15fbd157e34a7a9957ee388c1ca247fe47af3ef25fb50442af6c274e0fc6",
    "val.de.gz": "660e09eb7e1da2f856ea13ee5ad3cf6d36b3d5b0b733c857e94c5747a3dfc660",
    "val.en.gz": "1f2a23d992769b5b3d209b0a10dd0b77c08cceb1f20dfb97ed0aafa49d107227",
    "test_2016_flickr.de.gz": "4be6b5b3236b79c25475c6bb829800a7ce559e9ba7a1f6c2394fe4d40be46d16",
    "test_2016_flickr.en.gz": "399a4382932c1aadd3ceb9bef1008d388a64c76d4ae4e9d4728c6f4301cac182",
}
_TIMEOUT_SECONDS = 30


def public_files(name: str, langs: Langs) -> list[Path] | None:
    """The source and target files, downloaded if need be. None if the name is not a public one."""
    langs = Langs(*map(base_language, langs))
    name = name.lower() if name.lower().startswith("multi30k:") else name
    if name.startswith("multi30k:"):
        return _multi30k(name, langs)
    from sacrebleu.dataset import DATASETS

    test_set = name.removeprefix("sacrebleu:")
    if test_set in DATASETS:
        return _sacrebleu_set(test_set, langs)
    if test_set != name:
        raise unknown("sacreBLEU test set", test_set, DATASETS)
    return None


def _multi30k(name: str, langs: Langs) -> list[Path]:
    if name not in MULTI30K_PARTS:
        raise unknown("corpus", name, MULTI30K_PARTS)
    if set(langs) != {"de", "en"}:
        raise PayoffError(f"{name} is for de-en and en-de, not for {langs}.")
    base = os.environ.get("PAYOFF_MULTI30K_URL", MULTI30K_URL).rstrip("/")
    files = [cache_folder() / "multi30k" / f"{MULTI30K_PARTS[name]}.{language}.gz" for language in langs]
    for path in files:
        with locked(path):
            if _checksum(path) == MULTI30K_SHA256[path.name]:
                continue
            if path == files[0]:
                log.warning("Downloading %s. %s", name, MULTI30K_TERMS)
            if cause := _download(f"{base}/{path.name}", path):
                urls = " and ".join(f"{base}/{file.name}" for file in files)
                raise PayoffError(f"Can't download {name}: {cause}. Download {urls} into {path.parent}.")
    return files


def _checksum(path: Path) -> str | None:
    try:
        with open_bytes(path) as text:
            return hashlib.sha256(text.read()).hexdigest()
    except PayoffError:  # missing or cut short
        return None


def _download(url: str, path: Path) -> str | None:
    """Returns why it failed, if it did."""
    from http.client import HTTPException
    from urllib.request import urlopen

    with replacing(path) as partial, partial.open("wb") as file:
        try:
            with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                shutil.copyfileobj(response, file)
            cause = None
        except (OSError, HTTPException, ValueError) as error:
            cause = str(getattr(error, "reason", error))
    if _checksum(path) == MULTI30K_SHA256[path.name]:
        return None
    path.unlink()
    return cause or f"{path.name} has the wrong checksum"


def _sacrebleu_set(name: str, langs: Langs) -> list[Path]:
    from sacrebleu.dataset import DATASETS
    from sacrebleu.utils import SACREBLEU_DIR

    test_set = DATASETS[name]
    if str(langs) not in test_set.langpairs:
        raise PayoffError(f"The test set {name} has no {langs}. It has {', '.join(test_set.langpairs)}.")
    try:
        files = test_set.get_source_file(str(langs)), test_set.get_reference_files(str(langs))[0]
    except (Exception, SystemExit) as error:  # sacreBLEU has no error type, and exits on a bad checksum
        raise PayoffError(
            f"Can't download the test set {name} from {', '.join(test_set.data or [])} ({error}). On a "
            f"machine that is online, run `sacrebleu -t {name} -l {langs} --echo src`, then copy its folder "
            f"~/.sacrebleu/{name} to {Path(SACREBLEU_DIR, name)}."
        ) from error
    return [Path(file) for file in files]
