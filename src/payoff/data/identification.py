"""Which language the text of a corpus is in, where it leaves no doubt."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from payoff.errors import PayoffError
from payoff.languages import Langs, base_language, english_name, same_language, script_of

# Margins of log-likelihood, in all and for each byte. Unrelated languages are over 1 a byte apart, and those as
# close as Bosnian and Serbian, which the identifier confuses, about 0.1.
_CLEAR, _CERTAIN, _EACH_BYTE = 25, 100, 0.5
_CHARACTERS_READ = 300


class Sample:
    """Some of the texts of one column or side."""

    def __init__(self, texts: Sequence[str]) -> None:
        distinct = tuple(dict.fromkeys(text[:_CHARACTERS_READ] for text in texts if any(map(str.isalpha, text))))
        self._scores, self._bytes = _scores(distinct), sum(len(text.encode(errors="replace")) for text in distinct)

    def _score(self, code: str) -> float | None:
        """None for a language that the identifier doesn't know, or not in Latin letters."""
        if script_of(code) == "Latn" != script_of(base_language(code)):
            return None
        return max((score for known, score in self._scores.items() if same_language(known, code)), default=None)

    def _beats(self, score: float | None, other: float | None, least: float) -> bool:
        return score is not None and other is not None and score - other > max(least, _EACH_BYTE * self._bytes)

    def prefers(self, code: str, other: str) -> bool:
        return self._beats(self._score(code), self._score(other), _CLEAR / 5)

    def other_language(self, code: str, least: float = _CLEAR) -> str | None:
        """The language that the text is in, if that is plainly not `code`."""
        best = max(self._scores, key=self._scores.__getitem__, default="")
        return best if self._beats(self._scores.get(best), self._score(code), least) else None


@lru_cache(16)
def _scores(texts: tuple[str, ...]) -> dict[str, float]:
    import py3langid

    totals: Counter[str] = Counter()
    for ranking in map(py3langid.rank, texts):
        if ranking[0][1] > ranking[-1][1]:  # some texts have no feature that it knows
            totals.update(dict(ranking))
    totals.pop("zxx", None)  # "no language"
    return dict(totals)


def are_swapped(sources: Sequence[str], targets: Sequence[str], langs: Langs) -> bool:
    return Sample(sources).prefers(langs.target, langs.source) and Sample(targets).prefers(*langs)


def require_languages(name: object, sources: Sequence[str], targets: Sequence[str], langs: Langs) -> None:
    """Refuses sides that are swapped, or of which one is plainly in another language."""
    way_round = "If the corpus is right as it is, add --set data.check_languages=false."
    if are_swapped(sources, targets, langs):
        source, target = map(english_name, langs)
        raise PayoffError(
            f"The sides of {name} are swapped: its {langs.source} side is in {target} ({sources[0][:60]!r}), and "
            f"its {langs.target} side in {source}. Exchange them. {way_round}"
        )
    for code, texts in zip(langs, (sources, targets), strict=True):
        if found := Sample(texts).other_language(code, _CERTAIN):
            raise PayoffError(
                f"The {code} side of {name} is in {english_name(found)}, not {english_name(code)} "
                f"({texts[0][:60]!r}). Check --langs and the corpus's files or columns. {way_round}"
            )
