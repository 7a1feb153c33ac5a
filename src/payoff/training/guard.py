"""Stopping a run whose model has found a way to earn its reward without translating."""

from pydantic import Field

from payoff.settings import Settings

Figures = dict[str, float]

_LEAST_BLEU = 5  # Below it, BLEU is too noisy for a fall to mean anything.


class GuardSettings(Settings):
    shortest: float | None = Field(0.6, gt=0, le=1)
    """Stop if translations become shorter than this share of their length, unless the reward gains by it."""
    longest: float | None = Field(1.6, ge=1)
    """Stop if they become longer than this multiple of it."""
    distinct: float | None = Field(0.5, gt=0, le=1)
    """Stop if the number of distinct translations falls below this share of what it was."""
    copies: float | None = Field(0.3, gt=0, le=1)
    """Stop if the share of translations that equal their source rises by more than this."""
    quality: float | None = Field(0.5, gt=0, le=1)
    """Stop if BLEU falls below this share of what it was."""


def collapse(start: Figures, now: Figures, limits: GuardSettings) -> str | None:
    """What has gone badly wrong since step 0, if anything, with the setting that says so."""

    def sign(what: str, figure: str, limit: str) -> str:
        name = figure.removeprefix("valid_").replace("_", " ")
        return f"{what} ({name} {start[figure]:.2f} at step 0, {now[figure]:.2f} now; guard.{limit} sets the limit)"

    before, after = start["valid_length_ratio"], now["valid_length_ratio"]
    # A reward may ask for brevity. Short translations then lose BLEU and repeat each other more, even good ones.
    is_brevity_rewarded = after < 0.9 * before and now.get("valid_reward", 0) > start.get("valid_reward", 0)
    if limits.shortest and after < limits.shortest * min(before, 1) and not is_brevity_rewarded:
        return sign("its translations have become too short", "valid_length_ratio", "shortest")
    if limits.longest and after > limits.longest * max(before, 1):
        return sign("its translations have become too long", "valid_length_ratio", "longest")
    least_distinct = (limits.distinct or 0) * start["valid_distinct"] / (2 if is_brevity_rewarded else 1)
    if now["valid_distinct"] < least_distinct:
        return sign("it gives different sources the same translation", "valid_distinct", "distinct")
    if limits.copies and now["valid_copies"] > start["valid_copies"] + limits.copies:
        return sign("it copies the source", "valid_copies", "copies")
    quality = "valid_precision" if is_brevity_rewarded and "valid_precision" in start else "valid_bleu"
    if limits.quality and start.get("valid_bleu", 0) >= _LEAST_BLEU and now[quality] < limits.quality * start[quality]:
        return sign("its translations have become much worse", quality, "quality")
    return None
