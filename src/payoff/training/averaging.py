"""Averaging the weights of one run's last snapshots, or of models that come from one run."""

from collections.abc import Sequence
from pathlib import Path

import torch

from payoff.atomic import new_folder, require_vacant
from payoff.errors import PayoffError
from payoff.models.history import History
from payoff.models.origins import history_of
from payoff.models.storage import WEIGHTS, Blueprint, TrainedModel, model_folder
from payoff.models.tensor_files import TensorFile, tensors_of
from payoff.training.folder import RunFolder

# Matrices from two seeds are nearly orthogonal, and tuning turns one by little.
_LEAST_COSINE = 0.5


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
    _take_mean(trained, files)
    histories = [history_of(folder) for folder in folders]
    for folder, history in zip(folders[1:], histories[1:], strict=True):
        if not _are_related(folders[0], histories[0], folder, history):
            raise PayoffError(
                f"{folder} and {folders[0]} share no ancestor, so the mean of their weights would not translate. "
                "To combine them, name both to payoff translate, as an ensemble."
            )
    with new_folder(out) as partial:
        trained.blueprint.save(partial)
        History.of_mean(histories).save(partial)
        trained.save_weights(partial / WEIGHTS)
    return files


def _take_mean(trained: TrainedModel, files: list[Path]) -> None:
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


def _are_related(first: Path, first_history: History, second: Path, second_history: History) -> bool:
    """By their histories or, where one of those doesn't go back to the beginning, by their weights."""
    if set(first_history.lineage) & set(second_history.lineage):
        return True
    if first_history.from_scratch and second_history.from_scratch:
        return False
    pairs = zip(*(TensorFile(folder / WEIGHTS).tensors() for folder in (first, second)), strict=True)
    cosines = [
        torch.cosine_similarity(one.flatten(), other.flatten(), 0) for (_, one), (_, other) in pairs if one.ndim > 1
    ]
    return bool(torch.stack(cosines).median() > _LEAST_COSINE)
