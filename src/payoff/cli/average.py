"""`payoff average`."""

import logging
from typing import Annotated

from typer import Argument, Option

log = logging.getLogger(__name__)


def average(
    models: Annotated[list[str], Argument(help="A run, for its last snapshots; or several models from one run.")],
    out: Annotated[str, Option(help="The model folder to write.")],
) -> None:
    """Average the weights of checkpoints into one model."""
    from payoff.training import averaging

    files = averaging.average(models, out)
    log.info("%s is the mean of %s", out, ", ".join(map(str, files)))
