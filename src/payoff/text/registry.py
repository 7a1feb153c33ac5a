"""Learning and loading a tokenizer of any kind."""

import json
from pathlib import Path

from payoff.accents import composed
from payoff.errors import PayoffError
from payoff.languages import Langs
from payoff.text.base import FORMAT_VERSION, MANIFEST, Pairs, Tokenizer, checksum
from payoff.text.library import LibraryTokenizer
from payoff.text.moses import MosesTokenizer
from payoff.text.segmented import SegmentedTokenizer
from payoff.text.sentence_piece import SentencePieceTokenizer
from payoff.text.settings import TokenizerSettings

KINDS: tuple[type[Tokenizer], ...] = (SentencePieceTokenizer, MosesTokenizer, SegmentedTokenizer, LibraryTokenizer)
TOKENIZERS = {kind.name: kind for kind in KINDS}


def learn_tokenizer(
    settings: TokenizerSettings, langs: Langs, vocab_size: int, pairs: Pairs, seed: int = 0
) -> Tokenizer:
    """Reads `pairs()` once. `vocab_size` is an upper bound, special ids included."""
    return TOKENIZERS[settings.name].learn(
        settings, langs, vocab_size, lambda: ((composed(source), target) for source, target in pairs()), seed
    )


def load_tokenizer(folder: Path | str) -> Tokenizer:
    path = Path(folder, MANIFEST)
    try:
        manifest = json.loads(_read(path))
        if manifest["format_version"] > FORMAT_VERSION:
            raise PayoffError(
                f"{path} has format version {manifest['format_version']}, and this payoff reads up to "
                f"version {FORMAT_VERSION}. Upgrade payoff."
            )
        kind, checksums = TOKENIZERS[manifest["name"]], dict(manifest["files"])
        # Only the last part of a name counts, so that nothing outside the folder is read.
        return kind.from_files(
            {name: _read(Path(folder, Path(name).name), expected) for name, expected in checksums.items()}
        )
    except (ValueError, KeyError, TypeError) as error:
        raise PayoffError(f"{path} is damaged: it doesn't describe a tokenizer.") from error


def _read(path: Path, expected_checksum: str | None = None) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise PayoffError(f"Can't read the tokenizer file {path}: {error.strerror}.") from error
    if expected_checksum is not None and checksum(content) != expected_checksum:
        raise PayoffError(f"{path} is damaged: it was cut short or changed after the model was saved.")
    return content
