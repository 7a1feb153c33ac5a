"""Corpora of records with named fields: JSON, JSON Lines and Parquet."""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from payoff.data.labels import normal_label
from payoff.data.layout import Fields, find_layout, open_layout
from payoff.data.lines import MAX_LINE, UNDECODABLE, encoding_fault, fault, open_text
from payoff.data.pair import Account, Reader
from payoff.data.settings import DataSettings
from payoff.data.spaces import clean_space
from payoff.data.streams import open_bytes
from payoff.errors import PayoffError, missing_extra
from payoff.languages import Langs

_SAMPLE_RECORDS = 100
_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_field_name = lru_cache(4096)(normal_label)

Record = dict[str, Any]


def open_json(path: Path, langs: Langs, settings: DataSettings) -> Reader:
    return _open_records(path, lambda: _json_records(path, settings.encoding), langs, settings)


def open_parquet(path: Path, langs: Langs, settings: DataSettings) -> Reader:
    return _open_records(path, lambda: _parquet_records(path), langs, settings)


def _open_records(path: Path, records: Callable[[], Iterator[Record]], langs: Langs, settings: DataSettings) -> Reader:
    sample = list(map(_fields, islice(records(), _SAMPLE_RECORDS)))
    labels = list({name: None for fields in sample for name in fields})
    if not labels:
        raise PayoffError(f"{path} holds no records.")
    rows = [
        [clean_space(own) if isinstance(own := fields.get(name), str) else "" for name in labels] for fields in sample
    ]
    layout = find_layout(path, labels, rows, langs, settings)
    sides = [at for at in (layout.source, layout.target) if at is not None]
    tags = [at for at in layout.languages if at is not None]

    def text(value: Any, name: str, number: int) -> str:
        if isinstance(value, list | dict | bytes):
            raise PayoffError(f"{path}, record {number}: '{name}' is not text.")
        cell = "" if value is None or value != value else str(value)  # pandas writes NaN
        if len(cell) > MAX_LINE:
            raise PayoffError(f"{path}, record {number}: '{name}' has over {MAX_LINE:,} characters.")
        if not cell.isascii() and _SURROGATE.search(cell):
            raise PayoffError(f"{path}, record {number}: '{name}' holds half of a surrogate pair.")
        return cell

    def read(_account: Account) -> Iterator[Fields]:
        for number, fields in enumerate(map(_fields, records()), 1):
            cells = {at: text(fields.pop(labels[at], None), labels[at], number) for at in sides}
            for at in tags:
                cells[at] = text(fields.get(labels[at]), labels[at], number)
            yield cells, fields

    return open_layout(path, layout, read, langs)


def _fields(record: Record) -> Record:
    """A record with the languages of Hugging Face's `translation` field as fields of their own."""
    fields = {_field_name(key): value for key, value in record.items()}
    nested = fields.get("translation")
    if isinstance(nested, dict):
        del fields["translation"]
        fields.update((_field_name(key), value) for key, value in nested.items())
    return fields


def _json_records(path: Path, encoding: str) -> Iterator[Record]:
    """Objects, one after another or in an array. Neither form is held in memory as a whole."""
    decoder = json.JSONDecoder(strict=False)
    buffer, at, lines_before, in_array, at_end = "", 0, 0, False, False

    def line_of(place: int) -> int:
        return lines_before + buffer.count("\n", 0, place) + 1

    with open_text(path, encoding) as text:
        while True:
            at = _BETWEEN_RECORDS.match(buffer, at).end()  # type: ignore[union-attr]
            if not at_end and len(buffer) - at <= MAX_LINE:  # so that a record within the limit is whole
                more = text.read(MAX_LINE)
                buffer, at, lines_before, at_end = buffer[at:] + more, 0, line_of(at) - 1, not more
                if UNDECODABLE in more or buffer.find("\0", 0, 4) >= 0:
                    raise encoding_fault(path, line_of(max(0, buffer.find(UNDECODABLE))), text.encoding)
            elif at == len(buffer):
                break
            elif buffer[at] == ("]" if in_array else "["):
                at, in_array = at + 1, not in_array
            elif buffer[at] != "{":
                raise fault(path, line_of(at), 'expected an object such as {"de": "...", "en": "..."}.')
            else:
                try:
                    record, end = decoder.raw_decode(buffer, at)
                    if end - at > MAX_LINE:
                        raise ValueError("too long")
                except (ValueError, RecursionError) as error:
                    cause = f"the record is not JSON of at most {MAX_LINE:,} characters"
                    raise fault(path, line_of(at), f"{cause} ({getattr(error, 'msg', error)}).") from error
                yield record
                at = end
    if in_array:
        raise fault(path, line_of(at), "the array is never closed. Was the file cut short?")


def _parquet_records(path: Path) -> Iterator[Record]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise missing_extra("Reading Parquet", "pyarrow") from error

    with open_bytes(path) as stream:
        try:
            # Without a buffer size, pyarrow loads whole row groups, and a file may be just one.
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            for batch in file.iter_batches(batch_size=8192, use_threads=False):
                yield from batch.to_pylist()
        except (pyarrow.ArrowException, ValueError, OverflowError) as error:
            raise PayoffError(f"Can't read {path} as Parquet: {error}") from error
