"""Training objectives. Each proposes candidates without gradients, then weighs their scores."""

import pkgutil
from typing import TYPE_CHECKING, Any

from payoff.errors import unknown

if TYPE_CHECKING:
    from payoff.objectives.base import Objective

# Imported on first use, so that `payoff augment` starts without torch.
OBJECTIVES = {
    "ce": "payoff.objectives.ce:CrossEntropy",
    "raml": "payoff.objectives.raml:Raml",
    "mrt": "payoff.objectives.mrt:MinimumRisk",
    "reinforce": "payoff.objectives.reinforce:Reinforce",
    "mixer": "payoff.objectives.mixer:Mixer",
    "rloo": "payoff.objectives.rloo:Rloo",
    "grpo": "payoff.objectives.grpo:Grpo",
    "bso": "payoff.objectives.bso:BeamSearchOptimisation",
    "global": "payoff.objectives.global_norm:GlobalNormalisation",
}


def objective_class(name: str) -> "type[Objective[Any, Any]]":
    if name not in OBJECTIVES:
        raise unknown("objective", name, OBJECTIVES)
    return pkgutil.resolve_name(OBJECTIVES[name])
