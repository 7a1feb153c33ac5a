"""The configuration of a run: its schema, and the defaults that depend on the model and the objective."""

from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field, SerializeAsAny, field_serializer, field_validator, model_validator

from payoff.data import DataSettings
from payoff.errors import PayoffError, unknown
from payoff.languages import Langs
from payoff.models.base import ModelSettings
from payoff.models.origins import load_model
from payoff.models.presets import PRESETS, architecture_named, parse_model_settings
from payoff.models.pretrained.settings import PretrainedSettings
from payoff.models.storage import Blueprint, TrainedModel
from payoff.objectives import objective_class
from payoff.objectives.base import ObjectiveSettings
from payoff.settings import Settings
from payoff.text import Tokenizer, TokenizerSettings
from payoff.training.guard import GuardSettings
from payoff.training.settings import TrainingSettings

DEFAULT_MODEL, DEFAULT_OBJECTIVE = "transformer-small", "ce"
_FINE_TUNING = {"batch_tokens": 2000, "learning_rate": 3e-4}
_LORA_RATE_FACTOR = 4
EVERY_PIECE = 250_000
"""The bound for segmented text, whose pieces can't be spelt in others."""


class WeightedCorpus(Settings):
    corpus: str
    weight: float = Field(1.0, gt=0, le=1000)

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        """`data/news`, or with a weight `data/news=2`."""
        if not isinstance(value, str):
            return value
        name, _, weight = value.rpartition("=")
        has_weight = name and weight.removeprefix("-").replace(".", "", 1).isdigit()
        return {"corpus": name, "weight": weight} if has_weight else {"corpus": value}


class ModelChoice(Settings):
    """A preset or a trained model, by name, and any of its architecture's settings."""

    model_config = ConfigDict(extra="allow")
    name: str = DEFAULT_MODEL

    @field_validator("name")
    @classmethod
    def _preset_in_any_case(cls, name: str) -> str:
        return name.lower() if name.lower() in PRESETS and not Path(name).exists() else name

    @property
    def is_trained(self) -> bool:
        return self.name not in PRESETS

    def load(self, langs: str | None) -> TrainedModel | None:
        """None for a preset."""
        if not self.is_trained:
            return None
        if Path(self.name).name == self.name and not Path(self.name).exists():
            raise PayoffError(
                f"{unknown('model', self.name, PRESETS)} A Hugging Face model goes by its whole name, such as "
                "google-t5/t5-small."
            )
        return load_model(self.name, langs, (self.model_extra or {}).get("prefix"))

    def settings(self, inherited: Blueprint | None) -> ModelSettings:
        base = (inherited.settings if inherited else PRESETS[self.name].model).model_dump()
        settings = parse_model_settings(base | (self.model_extra or {}))
        for key, value in settings.model_dump().items():
            if inherited and value != base.get(key) and not key.endswith("dropout"):
                raise PayoffError(
                    f"model.{key} is {base.get(key)} in {self.name}; only a trained model's dropout can change."
                )
        return settings


class Config(Settings):
    langs: str | None = None
    """Source and target language, such as `de-en`. A trained model brings its own."""
    train: list[WeightedCorpus] = []
    """Training corpora. `name=2` shows a corpus twice an epoch, and `name=0.5` a random half of it."""
    valid: list[str] = []
    """Validation corpora: the first selects the model and the others are watched. Held out if unset."""
    model: ModelChoice = ModelChoice()
    """A preset, or a model to start from: a run's or a model's folder, or a Hugging Face name."""
    objective: SerializeAsAny[ObjectiveSettings] = Field({"name": DEFAULT_OBJECTIVE}, validate_default=True)
    """What to train on."""
    reward: Any = None
    """A metric, `file.py:function` or a weighted mix. By default `hamming` for `raml`, otherwise `bleu`."""
    select_by: Any = None
    """The validation metric that picks the best model, or `perplexity`. By default `bleu` for `ce` and
    `raml`, otherwise the reward."""
    out: str | None = None
    """The run's folder."""
    steps: int | None = Field(None, ge=1)
    """A budget in updates. With no budget, training ends when validation stops improving."""
    minutes: float | None = Field(None, gt=0)
    """A budget in training time, without preparing, validating and saving."""
    epochs: float | None = Field(None, gt=0)
    """A budget in passes over the data."""
    seed: int = Field(1, ge=0, lt=2**32)
    """Seeds the weights, the batches, dropout and sampling."""
    vocab_size: int | None = Field(None, ge=1)
    """An upper bound on the vocabulary; by default the preset's, or 250,000 for `segmented` text."""
    batch_tokens: int | None = Field(None, ge=1)
    """Target tokens a batch; by default the preset's."""
    batch_sentences: int | None = Field(None, ge=1)
    """Sources a batch, in place of `batch_tokens`; by default the objective's, where it has one."""
    device: str = "auto"
    """`cpu`, `cuda` or `cuda:1`; `auto` takes a GPU if there is one."""
    data: DataSettings = DataSettings()
    tokenizer: TokenizerSettings = TokenizerSettings()
    training: TrainingSettings = TrainingSettings()
    guard: GuardSettings = GuardSettings()

    @field_validator("train", "valid", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else [] if value is None else [value]

    @field_validator("objective", mode="before")
    @classmethod
    def _objectives_own_settings(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        name = str(value.get("name", DEFAULT_OBJECTIVE)).lower()
        return objective_class(name).settings_class.parse(value | {"name": name}, "objective")

    @field_serializer("reward", "select_by")
    def _as_text(self, value: Any) -> Any:
        """Functions are written as `module:name`."""
        if isinstance(value, dict):
            return {self._as_text(metric): weight for metric, weight in value.items()}
        if value is None or isinstance(value, str):
            return value
        named = value if hasattr(value, "__qualname__") else type(value)
        return f"{named.__module__}:{named.__qualname__}"

    def as_plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def inherited(self) -> Blueprint | None:
        """The trained model to start from, if any."""
        start = self.model.load(self.langs)
        return start.blueprint if start else None

    def completed(self, inherited: Blueprint | None) -> "Config":
        """A copy in which every default is filled in. `inherited` is the trained model to start from, if any."""
        if self.batch_tokens and self.batch_sentences:
            raise PayoffError("Give batch_tokens or batch_sentences, not both.")
        if self.training.lora and not inherited:
            raise PayoffError(f"training.lora adapts a trained model, and {self.model.name} is a fresh one.")
        model = self.model.settings(inherited)
        objective, reward = _resolved(self.objective, self.reward, type(model))
        defaults = self._defaults(type(model), reward)
        given = self.training.model_dump(exclude_unset=True, exclude_none=True).keys()
        training = {key: value for key, value in defaults["training"].items() if key not in given}
        filled = {
            "langs": str(self._langs(inherited)),
            "model": ModelChoice(name=self.model.name, **model.for_users()),
            "objective": objective,
            "reward": reward,
            "select_by": self.select_by or defaults["select_by"],
            "vocab_size": self.vocab_size or defaults["vocab_size"],
            "training": self.training.model_copy(update=training),
        }
        if not (self.batch_tokens or self.batch_sentences):
            filled |= {key: defaults[key] for key in ("batch_tokens", "batch_sentences")}
        if "max_length" not in self.data.model_fields_set:
            filled["data"] = self.data.model_copy(update={"max_length": self.data.max_length * model.tokens_a_subword})
        return self.model_copy(update=filled | (self._vocabulary_of(inherited.tokenizer) if inherited else {}))

    def _defaults(self, architecture: type[ModelSettings], reward: Any) -> dict[str, Any]:
        """Those that depend on the model and the objective."""
        kind, is_adapted = objective_class(self.objective.name), bool(self.training.lora)
        own: dict[str, Any] = (
            _FINE_TUNING if self.model.is_trained else PRESETS[self.model.name]._asdict()
        ) | kind.defaults
        rate = own["learning_rate"] * (_LORA_RATE_FACTOR if is_adapted else 1)
        training = {"optimizer": "soap", "learning_rate": rate, **own.get("training", {})}
        return {
            "select_by": reward if kind.searches else "bleu",
            "vocab_size": EVERY_PIECE if self.tokenizer.name == "segmented" else own.get("vocab_size"),
            "batch_tokens": None if "batch_sentences" in own else own["batch_tokens"],
            "batch_sentences": own.get("batch_sentences"),
            "training": training | architecture.tuning_defaults(is_adapted),
        }

    def choices(self) -> dict[str, Any]:
        """The inverse of `completed`: the settings of a complete configuration that differ from their defaults."""
        values = self.as_plain()
        architecture = architecture_named(values["model"]["architecture"])
        untouched = type(self.objective)(name=self.objective.name)
        dependent = self._defaults(architecture, self.reward)
        defaults = Config().as_plain() | dependent
        defaults |= {
            "model": {},
            "objective": _resolved(untouched, self.reward, architecture)[0].model_dump(mode="json", exclude={"name"}),
            "reward": _resolved(untouched, None, architecture)[1],
            "training": TrainingSettings().model_dump(mode="json") | dependent["training"],
        }
        if self.model.is_trained:
            defaults |= {"vocab_size": values["vocab_size"], "tokenizer": values["tokenizer"]}
        return _differences(values, defaults)

    def _vocabulary_of(self, tokenizer: Tokenizer) -> dict[str, Any]:
        size = max(tokenizer.source_size, tokenizer.target_size)
        other_kind = "name" in self.tokenizer.model_fields_set and self.tokenizer.name != tokenizer.name
        if other_kind or (self.vocab_size or size) < size:
            raise PayoffError(
                f"A trained model keeps its own vocabulary, and that of {self.model.name} is {tokenizer.name} "
                f"with {size:,} tokens. Leave out vocab_size and tokenizer."
            )
        return {
            "vocab_size": size,
            "tokenizer": TokenizerSettings.parse({"name": tokenizer.name, "joint": tokenizer.joint}),
        }

    def _langs(self, inherited: Blueprint | None) -> Langs:
        if inherited is None and not self.langs:
            raise PayoffError("Name the languages with --langs, such as --langs de-en.")
        return inherited.require_langs(self.langs) if inherited else Langs.parse(self.langs or "")


def _resolved(
    objective: ObjectiveSettings, reward: Any, architecture: type[ModelSettings]
) -> tuple[ObjectiveSettings, Any]:
    objective = objective.model_copy()
    if architecture is PretrainedSettings:
        objective.suit_pretrained()
    return objective, objective.resolve(reward)


def _differences(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _differences(value, defaults[key])
        if isinstance(value, dict) and isinstance(defaults.get(key), dict)
        else value
        for key, value in values.items()
        if key not in defaults or value != defaults[key]
    }
