"""Writing a model for another runtime, with its tokenizer and a script that shows its use."""

from os import PathLike
from pathlib import Path

from payoff.atomic import new_folder, require_vacant
from payoff.errors import PayoffError, unknown
from payoff.models.cgru import ConditionalGru
from payoff.models.origins import load_model
from payoff.progress import activity
from payoff.search.rules import LOG_PROB

TARGETS = ("huggingface", "ctranslate2")
PRECISIONS = ("float32", "float16", "int8")


def export(
    model: str | PathLike[str], to: str, out: str | PathLike[str], precision: str = "float32", langs: str | None = None
) -> Path:
    """Writes the folder `out`, whole or not at all."""
    to, precision, folder = (
        to.lower(),
        {"float": "float32"}.get(precision.lower(), precision.lower()),
        Path(out).expanduser(),
    )
    for kind, name, known in (("target", to, TARGETS), ("precision", precision, PRECISIONS)):
        if name not in known:
            raise unknown(kind, name, known)
    if to == "huggingface" and precision != "float32":
        raise PayoffError(f"{precision} is for --to ctranslate2. transformers chooses a precision as it loads a model.")
    require_vacant(folder)
    trained = load_model(model, langs)
    if isinstance(trained.model, ConditionalGru):
        raise PayoffError(f"{to} has no architecture like the conditional GRU. Only Transformers can be exported.")
    if trained.decoding.rule != LOG_PROB.name:
        raise PayoffError(
            f"The model was trained to be searched by raw scores ({trained.decoding.rule}), and {to} searches by "
            "log-probability only, which would give other translations."
        )
    with new_folder(folder) as partial, activity("Exporting"):
        if to == "huggingface":
            from payoff.exporting.huggingface import write_huggingface

            write_huggingface(trained, partial)
        else:
            from payoff.exporting.ctranslate import write_ctranslate2

            write_ctranslate2(trained, partial, precision)
    return folder.resolve()
