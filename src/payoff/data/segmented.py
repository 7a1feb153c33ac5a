"""Prepared data as text files, for reading or for another toolkit."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from payoff.atomic import naming_failures, replacing, write_text
from payoff.data.pair import Pair
from payoff.data.prepare import PreparedData
from payoff.data.tokenizing import Encoder
from payoff.errors import PayoffError
from payoff.languages import Langs
from payoff.progress import activity

# It marks a folder as ours, and lists the text files that a later run may replace.
RECORD = "prepared.json"


def check_output_folder(out: Path, inputs: Iterable[Path]) -> None:
    """Refuses a folder that holds an input, or that holds anything and was not written by us."""
    for path in inputs:
        if path.resolve().is_relative_to(out.resolve()):
            raise PayoffError(f"{out} holds the input {path}, which must not be overwritten. Choose another --out.")
    if out.exists() and not (out / RECORD).is_file() and (not out.is_dir() or any(out.iterdir())):
        raise PayoffError(f"{out} exists and was not made by `payoff prepare`. Choose another --out.")


def write_segmented(data: PreparedData, out: Path) -> None:
    """Writes `train.de`, `valid.de`, `train2.de` and so on, and the folder `tokenizer`."""
    if data.langs.source == data.langs.target:
        raise PayoffError("Both sides would be written to one file. Name them apart in --langs, as in src-tgt.")
    corpora: list[tuple[list[str], Iterable[list[Pair]]]] = []
    for index, store in enumerate(data.stores):
        corpora.append((_file_names("train", index, data.langs, store.target is not None), store.blocks()))
    for index, pairs in enumerate(data.valid):
        corpora.append((_file_names("valid", index, data.langs, pairs[0].target is not None), [pairs]))
    _claim(out, [name for names, _ in corpora for name in names], data.summary())
    (out / "tokenizer").mkdir(exist_ok=True)
    data.tokenizer.save(out / "tokenizer")
    for names, blocks in corpora:
        with activity(f"Writing {' and '.join(names)}"):
            _write_sides(blocks, [out / name for name in names], data.tokenizer)


def _file_names(kind: str, index: int, langs: Langs, has_targets: bool) -> list[str]:
    return [f"{kind}{index + 1 if index else ''}.{language}" for language in langs[: 1 + has_targets]]


def _claim(out: Path, names: list[str], summary: list[str]) -> None:
    """Removes the text of an earlier run, which must not be taken for this one's, and nothing else."""
    try:
        earlier = set(json.loads((out / RECORD).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        earlier = set()
    for name in set(names) - earlier:
        if (out / name).exists():
            raise PayoffError(f"{out / name} was not made by `payoff prepare`. Choose another --out.")
    with naming_failures(out):
        out.mkdir(parents=True, exist_ok=True)
        for path in out.iterdir():
            if path.name in earlier:
                path.unlink()
    write_text(out / RECORD, json.dumps({"files": names, "summary": summary}, indent=2, ensure_ascii=False))


def _write_sides(blocks: Iterable[list[Pair]], paths: list[Path], tokenizer: Encoder) -> None:
    segmenters = tokenizer.segment_source, tokenizer.segment_target
    with ExitStack() as stack:
        files = [stack.enter_context(stack.enter_context(replacing(path)).open("wb")) for path in paths]
        for pairs in blocks:
            sides = [pair.source for pair in pairs], [pair.target or "" for pair in pairs]
            for file, segment, lines in zip(files, segmenters, sides, strict=False):
                file.write("".join(f"{line}\n" for line in segment(lines)).encode())
