"""The model folder: settings, tokenizer and weights, with no code and no link to anything outside."""

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from payoff.atomic import write_text
from payoff.errors import PayoffError
from payoff.languages import Langs
from payoff.models.adapters import merged_tensors
from payoff.models.base import Model, ModelSettings, Vocabulary
from payoff.models.presets import parse_model_settings
from payoff.models.tensor_files import TensorFile, require_format, tensors_of, write_tensors
from payoff.text import Tokenizer, load_tokenizer

FORMAT_VERSION = 1
CONFIG = "config.json"
WEIGHTS = "model.safetensors"


class Decoding(NamedTuple):
    """How these weights are to be searched. It is stored in their file, so the two change together."""

    rule: str = "log_prob"
    beam: int = 5


@dataclass(frozen=True)
class Blueprint:
    """All of a model but its weights."""

    settings: ModelSettings
    tokenizer: Tokenizer
    langs: Langs
    longest_source: int
    """The most tokens in a training source."""

    def build(self) -> Model:
        tokenizer = self.tokenizer
        return self.settings.build(Vocabulary(tokenizer.source_size, tokenizer.target_size, tokenizer.joint))

    def require_langs(self, asked: str | None) -> Langs:
        if asked and str(Langs.parse(asked)).lower() != str(self.langs).lower():
            raise PayoffError(f"The model translates {self.langs}, not {asked}.")
        return self.langs

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.tokenizer.save(folder)
        config = {
            "format_version": FORMAT_VERSION,
            "langs": list(self.langs),
            "longest_source": self.longest_source,
            "tokenizer": self.tokenizer.fingerprint,
            "model": self.settings.model_dump(),
        }
        write_text(folder / CONFIG, json.dumps(config, indent=1) + "\n")

    @classmethod
    def load(cls, folder: Path) -> "Blueprint":
        path = folder / CONFIG
        try:
            config = json.loads(path.read_bytes())
            require_format(path, config.get("format_version"), FORMAT_VERSION)
            tokenizer = load_tokenizer(folder)
            if tokenizer.fingerprint != config["tokenizer"]:
                raise PayoffError(f"The tokenizer in {folder} is not the one that the model was trained with.")
            settings = parse_model_settings(config["model"])
            return cls(settings, tokenizer, Langs(*config["langs"]), int(config["longest_source"]))
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise PayoffError(f"Can't read {path}: it is missing or damaged ({error}).") from error


@dataclass
class TrainedModel:
    blueprint: Blueprint
    model: Model
    decoding: Decoding = Decoding()

    def save_weights(self, path: Path) -> None:
        write_tensors(path, merged_tensors(self.model), self.decoding._asdict())

    def is_saved_at(self, path: Path) -> bool:
        try:
            file, tensors = TensorFile(path), merged_tensors(self.model)
            is_same = all(name in tensors and stored.equal(tensors[name].cpu()) for name, stored in file.tensors())
        except PayoffError:
            return False
        return is_same and file.header == self.decoding._asdict()

    def load_weights(self, path: Path) -> None:
        file = TensorFile(path)
        file.fill(tensors_of(self.model))
        self.decoding = Decoding(**file.header)

    @classmethod
    def load(cls, path: PathLike[str] | str) -> "TrainedModel":
        folder = model_folder(path)
        blueprint = Blueprint.load(folder)
        trained = cls(blueprint, blueprint.build().eval())
        trained.load_weights(folder / WEIGHTS)
        return trained


def model_folder(path: PathLike[str] | str) -> Path:
    """The model folder itself, given it or its run's folder."""
    path = Path(path).expanduser()
    for folder in (path / "model", path):
        if (folder / WEIGHTS).is_file():
            return folder
    if (path / "config.yaml").is_file():
        raise PayoffError(f"The run {path} has no model yet: it saves one at its first validation.")
    cause = "" if path.exists() else ": no such folder exists"
    raise PayoffError(f"There is no model at {path}{cause}. Name a run's folder or the model folder inside it.")
