"""N-best lists in the Moses format: `id ||| text ||| score`, with ids from 0."""

from payoff.data.lines import fault

_BARS, _ESCAPED = "|||", "&#124;&#124;&#124;"


def format_entry(number: int, text: str, score: float) -> str:
    return f"{number} {_BARS} {text.replace(_BARS, _ESCAPED)} {_BARS} {score:.6f}"


def parse_entry(line: str, path: str, line_number: int, sources: int) -> tuple[int, str]:
    """The id and the text. Whatever follows them, such as another toolkit's features, is ignored."""
    fields = [field.strip() for field in line.split(_BARS)]
    if len(fields) < 2 or not fields[0].isdecimal():
        raise fault(path, line_number, "this is not an n-best entry, `id ||| text ||| score`.")
    if int(fields[0][:18]) >= sources:
        raise fault(path, line_number, f"the id is {fields[0]}, but there are {sources} sources, numbered from 0.")
    return int(fields[0]), fields[1].replace(_ESCAPED, _BARS)
