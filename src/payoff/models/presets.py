"""The named model sizes, each with the settings that train it well from scratch."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from payoff.errors import unknown
from payoff.models.base import ModelSettings
from payoff.models.cgru import CgruSettings
from payoff.models.pretrained.settings import PretrainedSettings
from payoff.models.transformer import TransformerSettings

ARCHITECTURES: dict[str, type[ModelSettings]] = {
    "cgru": CgruSettings,
    "transformer": TransformerSettings,
    "huggingface": PretrainedSettings,
}


class Preset(NamedTuple):
    model: ModelSettings
    vocab_size: int
    batch_tokens: int
    learning_rate: float
    training: Mapping[str, Any] = {}
    """Further defaults for the `training` section."""


_QUICK_START = {
    "init": "cooccurrence",
    "embedding_rate": 2.0,
    "warmup": 0.15,
    "decay": 0.5,
    "dropout_epochs": 5.0,
    "sort_window": 1,
}

PRESETS = {
    "cgru-tiny": Preset(
        CgruSettings(embedding_size=64, state_size=128, layer_norm=True, dropout=0.1, tied_embeddings=True),
        4000,
        1000,
        5e-3,
    ),
    "cgru-small": Preset(
        CgruSettings(embedding_size=256, state_size=512, layer_norm=True, dropout=0.2, tied_embeddings=True),
        8000,
        2000,
        2e-3,
    ),
    "cgru-thesis": Preset(CgruSettings(embedding_size=500, state_size=1024), 90_000, 4000, 5e-4),
    "transformer-tiny": Preset(
        TransformerSettings(encoder_layers=4, decoder_layers=4, width=128, feed_forward=256, heads=4), 8000, 1500, 4e-3
    ),
    "transformer-small": Preset(
        TransformerSettings(encoder_layers=3, decoder_layers=3, width=256, feed_forward=1024, heads=4, dropout=0.2),
        8000,
        1500,
        2.5e-3,
        _QUICK_START,
    ),
    "transformer-base": Preset(TransformerSettings(), 32_000, 8000, 7e-4),
}


def architecture_named(name: object) -> type[ModelSettings]:
    if str(name) not in ARCHITECTURES:
        raise unknown("architecture", str(name), ARCHITECTURES)
    return ARCHITECTURES[str(name)]


def parse_model_settings(values: dict[str, Any]) -> ModelSettings:
    return architecture_named(values.get("architecture")).parse(values, "model")
