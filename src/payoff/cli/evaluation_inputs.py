"""The files of `payoff evaluate`, read and checked against each other."""

import logging
from collections import Counter
from itertools import compress
from typing import Any, NamedTuple

from payoff.cli.corpora import open_test_corpus, reported_pairs
from payoff.data import read_segments
from payoff.data.pair import columns_of
from payoff.data.segments import read_references
from payoff.data.streams import display_name
from payoff.data.wmt import is_wmt_xml
from payoff.errors import PayoffError
from payoff.languages import Langs

log = logging.getLogger(__name__)


class TestSet(NamedTuple):
    systems: dict[str, list[str]]
    references: list[list[str]]
    sources: list[str] | None
    columns: dict[str, list[Any]]

    def keeping(self, rows: list[bool]) -> "TestSet":
        def kept(entries: list[Any]) -> list[Any]:
            return list(compress(entries, rows))

        systems, columns = ({name: kept(own) for name, own in table.items()} for table in (self.systems, self.columns))
        return TestSet(systems, list(map(kept, self.references)), self.sources and kept(self.sources), columns)


def read_test_set(
    systems: list[str],
    references: list[str],
    source: str | None,
    corpus: str | None,
    langs: Langs | None,
    encoding: str,
    overrides: list[str] | None,
) -> TestSet:
    if [*references, source, *systems].count("-") > 1:
        raise PayoffError("Standard input can be read only once. Name the other files.")
    sets = [(path, texts) for path in references for texts in read_references(path, encoding)]
    sources, columns = read_segments(source, encoding) if source else None, {}
    outputs = {path: read_segments(path, encoding, role="hyp") for path in dict.fromkeys(systems)}
    if corpus and langs:
        opened, _ = open_test_corpus(corpus, langs, encoding, overrides, needs_targets=False)
        pairs = list(reported_pairs(opened, in_step=True))
        source, sources, columns = corpus, [pair.source for pair in pairs], columns_of(pairs)
        if opened.has_targets:
            sets.insert(0, (corpus, [pair.target or "" for pair in pairs]))
    _check_line_counts([*sets, *([(source, sources)] if source and sources is not None else []), *outputs.items()])
    named = dict(zip(_distinct_names(systems), (outputs[path] for path in systems), strict=True))
    test = TestSet(named, [texts for _, texts in sets], sources, columns)
    # In a plain file, a blank line is an empty reference, as it is to sacreBLEU.
    return _with_references_only(test) if sets and (corpus or any(map(is_wmt_xml, references))) else test


def _with_references_only(test: TestSet) -> TestSet:
    rows = [any(map(str.strip, texts)) for texts in zip(*test.references, strict=True)]
    if all(rows) or not any(rows):
        return test
    log.warning("%d of %d lines have no reference, and are left out.", rows.count(False), len(rows))
    return test.keeping(rows)


def _check_line_counts(texts: list[tuple[str, list[str]]]) -> None:
    (first, expected), *others = [(display_name(path), len(lines)) for path, lines in texts]
    for path, count in others:
        if count != expected:
            raise PayoffError(f"The line counts differ: {path} has {count} lines, but {first} has {expected}.")


def _distinct_names(paths: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for path in paths:
        seen[path] += 1
        names.append(path if seen[path] == 1 else f"{path} ({seen[path]})")
    return names
