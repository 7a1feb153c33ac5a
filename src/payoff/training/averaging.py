"""Averaging the weights of one run's last snapshots, or of models that come from one run."""

from collections.abc import Sequence
from pathlib import Path

import torch

from payoff.atomic import require_vacant
from payoff.errors import PayoffError
from payoff.models.storage import WEIGHTS, Blueprint, TrainedModel, model_folder
from payoff.models.tensor_files import tensors_of
from payoff.training.folder import RunFolder


def average(models: Sequence[Path | str], out: Path | str) -> list[Path]:
    """Writes the mean as a model folder, and returns the files that went into it."""
    out = Path(out).expanduser()
    require_vacant(out)
    folders = [model_folder(path) for path in models]
    files = [folder / WEIGHTS for folder in folders] if len(folders) > 1 else RunFolder(models[0]).snapshot_files()
    if len(files) < 2:
        raise PayoffError(f"{models[0]} has under two snapshots. Name a run that has more, or several models.")
    trained = TrainedModel.load(folders[0])
    for folder in folders[1:]:
        other = Blueprint.load(folder)
        if other.tokenizer.fingerprint != trained.blueprint.tokenizer.fingerprint:
            raise PayoffError(f"{folder} and {folders[0]} have different vocabularies.")
    tensors = tensors_of(trained.model)
    sums = {name: torch.zeros_like(tensor) for name, tensor in tensors.items()}
    rules = set()
    for file in files:
        trained.load_weights(file)
        rules.add(trained.decoding.rule)
        for name, tensor in tensors.items():
            sums[name] += tensor
    if len(rules) > 1:
        raise PayoffError(f"Can't average models with different scoring rules: {', '.join(sorted(rules))}.")
    for name, tensor in tensors.items():
        tensor.copy_(sums[name] / len(files))
    trained.blueprint.save(out)
    trained.save_weights(out / WEIGHTS)
    return files
