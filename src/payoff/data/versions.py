"""Units that name their own languages, as in TMX, XLIFF and some tables: which two versions make the pair."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

from payoff.data.labels import label_fit
from payoff.data.pair import Account, Pair, Reader, listed_reasons
from payoff.data.settings import DataSettings
from payoff.errors import PayoffError
from payoff.languages import Fit, Langs

_LISTED_LANGUAGES = 20

Tags = tuple[str, ...]
type Units[Unit] = Callable[[Account], Iterator[tuple[Tags, Unit]]]


def asked_tags(langs: Langs, settings: DataSettings) -> Langs:
    choices = settings.columns
    return Langs(*(choice if isinstance(choice, str) else code for choice, code in zip(choices, langs, strict=True)))


def open_versions[Unit](
    path: Path, units: Units[Unit], pair_of: Callable[[Unit, int, int], Pair], langs: Langs
) -> Reader:
    """`units` yields the tags of each unit's versions. `pair_of` takes the places of the two that are chosen."""
    least = _least_fits(units, langs)

    @lru_cache(1024)
    def choose(tags: Tags) -> tuple[int, int] | None:
        sources, targets = ([label_fit(tag, langs, side) for tag in tags] for side in (0, 1))
        choices = [
            (source_fit + target_fit, -source, -target)
            for source, source_fit in enumerate(sources)
            for target, target_fit in enumerate(targets)
            if source != target and source_fit >= least[0] and target_fit >= least[1]
        ]
        return (-max(choices)[1], -max(choices)[2]) if choices else None

    def read(account: Account) -> Iterator[Pair]:
        used: set[tuple[str, str]] = set()
        others: set[str] = set()
        for tags, unit in units(account):
            if places := choose(tags):
                source, target = places
                if (named := (tags[source], tags[target])) not in used:
                    used.add(named)
                    account.note(f"the language tags {named[0]} and {named[1]}")
                yield pair_of(unit, source, target)
            else:
                account.dropped[f"not in both {langs.source} and {langs.target}"] += 1
                if len(others) < _LISTED_LANGUAGES:
                    others.update(tags[:_LISTED_LANGUAGES])
        if not used:
            raise _nothing_translated(path, langs, others, account)

    return Reader(read)


def _least_fits[Unit](units: Units[Unit], langs: Langs) -> list[Fit]:
    """A tag that may not be what was asked for serves only in a file that has no surer one."""
    unsure = {0, 1}
    for tags, _ in units(Account()):
        unsure -= {side for side in unsure for tag in tags if label_fit(tag, langs, side) >= Fit.FULL}
        if not unsure:
            break
    return [Fit.POSSIBLE if side in unsure else Fit.FULL for side in (0, 1)]


def _nothing_translated(path: Path, langs: Langs, tags: set[str], account: Account) -> PayoffError:
    listed = f" Its languages are: {', '.join(sorted(tags))}." if tags else ""
    skipped = f" Skipped: {listed_reasons(account.dropped)}." if account.dropped else ""
    return PayoffError(f"{path} has no translated unit in {langs.source} and {langs.target}.{listed}{skipped}")
