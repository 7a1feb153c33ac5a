"""`payoff export`."""

import logging
from typing import Annotated

from typer import Argument, Option

from payoff.cli import options

log = logging.getLogger(__name__)


def export(
    model: Annotated[str, Argument(help="A run or model folder, or a Hugging Face model.")],
    to: Annotated[str, Option(help="huggingface or ctranslate2.")],
    out: Annotated[str, Option(help="The folder to write.")],
    precision: Annotated[str, Option(help="For ctranslate2: float32, float16 or int8.")] = "float32",
    langs: options.ModelLangs = None,
) -> None:
    """Write a Transformer, with its tokenizer, for transformers or CTranslate2."""
    from payoff import exporting

    log.info("Exported. %s shows how to use it.", exporting.export(model, to, out, precision, langs) / "translate.py")
