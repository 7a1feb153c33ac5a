"""From a configuration to a trained model."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import yaml

from payoff.atomic import write_text
from payoff.config import Config
from payoff.data import PreparedData
from payoff.data.batching import TrainingSet
from payoff.devices import explaining_memory, keep_freed_memory, pick_precision, without_denormals
from payoff.errors import PayoffError
from payoff.languages import Langs
from payoff.metrics import Metric, create_metric
from payoff.metrics.spec import create_selector
from payoff.models.adapters import add_adapters
from payoff.models.base import OwnModel
from payoff.models.storage import Blueprint, TrainedModel
from payoff.objectives import objective_class
from payoff.objectives.base import Objective, Task
from payoff.objectives.rewarding import Rewarder
from payoff.objectives.tally import Tally
from payoff.preparation import prepare, warn_of_unwritable_text
from payoff.search.translator import Translator
from payoff.text import Tokenizer
from payoff.training.folder import RunFolder
from payoff.training.identity import identity_of, require_same_run
from payoff.training.ranks import Ranks, joined_ranks
from payoff.training.trainer import Trainer
from payoff.training.validation import Validator
from payoff.yaml_text import parse_yaml

log = logging.getLogger(__name__)

_COUNTED_PAIRS, _COUNTED_AT_ONCE = 300_000, 30_000


@dataclass(frozen=True)
class Run:
    """A finished run."""

    path: Path
    steps: int
    best_step: int
    best: dict[str, float]
    """The validation figures of the model that was kept."""
    leads: bool = True
    """Under torchrun, true in only one of the processes."""

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """The lines of `metrics.jsonl`."""
        return RunFolder(self.path).read_metrics()

    @property
    def config(self) -> dict[str, Any]:
        """Every setting, as `config.yaml` has it."""
        return parse_yaml(RunFolder(self.path).config.read_bytes())

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    def load(self, device: str = "auto") -> Translator:
        return Translator.load([self.path], device)


def train(config: Config, fingerprints: Mapping[str, str] | None = None) -> Run:
    """`fingerprints` of `reward` and `select_by` come from a process that sees their code, where this one may not."""
    if not config.out:
        raise PayoffError("Name the run's folder with --out.")
    folder = RunFolder(config.out)
    folder.require_own()
    with ExitStack() as stack:
        stack.enter_context(without_denormals())  # First, so that torch's threads inherit it as they start.
        ranks = stack.enter_context(joined_ranks())
        state = assemble(config, folder, stack, ranks, fingerprints).run()
        ranks.gather(None)  # The model is in place before any rank returns.
    if state.collapse:
        raise PayoffError(
            f"Training stopped at step {state.step}, because the model collapsed: {state.collapse}. {folder.model} "
            f"holds the best model, of step {state.best_step}. Look at the candidates in the log for a gamed "
            "reward, or try a lower training.learning_rate."
        )
    assert state.best is not None
    if ranks.leads:
        log.info("The best model, of step %d, is in %s", state.best_step, folder.model)
    return Run(folder.path, state.step, state.best_step, state.best, ranks.leads)


def assemble(
    config: Config,
    folder: RunFolder,
    stack: ExitStack,
    ranks: Ranks = Ranks(),
    fingerprints: Mapping[str, str] | None = None,
) -> Trainer:
    """Takes the folder and builds the trainer, at the checkpoint if there is one. `stack` owns what stays open."""
    device = ranks.device(config.device)
    # A run continues from its own folder, whatever has become of the model that it started from.
    start = None if folder.checkpoint.exists() else config.model.load(config.langs)
    inherited = start.blueprint if start else Blueprint.load(folder.model) if config.model.is_trained else None
    config = config.completed(inherited)
    langs = Langs.parse(config.langs or "")
    kind = objective_class(config.objective.name)
    if kind.searches and not config.model.is_trained:
        raise PayoffError(_needs_a_trained_model(config))
    reward = stack.enter_context(closing(create_metric(config.reward, langs.target)))
    selector = create_selector(config.select_by, langs.target, (config.reward, reward), stack)

    prepared = prepare(config, inherited.tokenizer if inherited else None)
    keep_freed_memory()  # Only now, so that what preparing used goes back to the system.
    for line in prepared.summary():
        log.info("%s", line)
    warn_of_unwritable_text(prepared)
    data = TrainingSet(prepared.stores, [corpus.weight for corpus in config.train])
    longest = max(int(data.source_lengths.max()) - 1, inherited.longest_source if inherited else 0)
    blueprint = Blueprint(config.model.settings(inherited), prepared.tokenizer, langs, longest)
    validator = Validator(prepared.valid, selector, reward if kind.searches else None, langs.target, ranks)
    identity = identity_of(
        config,
        data=prepared.fingerprint,
        reward=reward.fingerprint,
        select_by=selector.fingerprint if selector else None,
    ) | dict(fingerprints or {})

    ranks.by_leader(lambda: stack.enter_context(folder.held()))
    checkpoint = folder.read_checkpoint()
    seen = ranks.gather((identity, checkpoint and checkpoint.header["state"]["step"]))
    if any(own != seen[0] for own in seen):
        raise PayoffError(
            "The ranks see different settings, data or checkpoints. They need one shared --out and the same files."
        )
    if checkpoint:
        require_same_run(checkpoint.header["identity"], identity, folder.path)
    stack.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
    torch.manual_seed(config.seed)
    with explaining_memory("The model itself doesn't fit: lower vocab_size or choose a smaller model."):
        trained = _starting_model(blueprint, start)
        del start
        if config.training.lora:
            add_adapters(trained.model, config.training.lora)
        trained.model.to(device)
        trained.model.precision = pick_precision(config.training.precision, device)
        objective = _objective(config, trained, data, prepared, reward)
        if (
            isinstance(trained.model, OwnModel)
            and config.training.init == "cooccurrence"
            and not (inherited or checkpoint)
        ):
            trained.model.start_from_pairs(data.sample(_COUNTED_PAIRS, _COUNTED_AT_ONCE))
        trainer = Trainer(config, identity, folder, data, trained, objective, validator, ranks)
    if checkpoint:
        trainer.restore(checkpoint)
        log.info("Continuing from step %d", trainer.state.step)
    if ranks.leads:
        if not checkpoint:
            blueprint.save(folder.model)
        write_text(folder.config, yaml.safe_dump(config.as_plain(), sort_keys=False, allow_unicode=True))
    size = sum(parameter.numel() for parameter in trained.model.parameters() if parameter.requires_grad)
    log.info("Training %s (%s parameters) with %s on %s", config.model.name, f"{size:,}", config.objective.name, device)
    return trainer


def _starting_model(blueprint: Blueprint, start: TrainedModel | None) -> TrainedModel:
    if start is None:
        return TrainedModel(blueprint, blueprint.build())
    if start.blueprint.settings == blueprint.settings:
        return TrainedModel(blueprint, start.model, start.decoding)
    with_other_dropout = blueprint.build()
    with_other_dropout.load_state_dict(start.model.state_dict())
    return TrainedModel(blueprint, with_other_dropout, start.decoding)


def _objective(
    config: Config, trained: TrainedModel, data: TrainingSet, prepared: PreparedData[Tokenizer], reward: Metric
) -> Objective[Any, Any]:
    chunk_tokens = config.training.chunk_tokens or (4096 if trained.model.device.type == "cpu" else 32768)
    if config.training.accumulate > 1:
        one_batch = (
            round(config.batch_sentences * data.lengths.mean()) if config.batch_sentences else config.batch_tokens
        )
        chunk_tokens = min(chunk_tokens, one_batch or chunk_tokens)
    tally = Tally()
    rewarder = Rewarder(reward, prepared.tokenizer, tally)
    ordinary, mean_length = prepared.tokenizer.target.ordinary, float(data.lengths.mean())
    task = Task(trained.model, rewarder, tally, data.target_counts, ordinary, mean_length, chunk_tokens)
    objective = objective_class(config.objective.name)(config.objective, task)
    if objective.needs_references and not data.has_targets:
        names = [corpus.corpus for corpus, store in zip(config.train, data.stores, strict=True) if store.target is None]
        raise PayoffError(
            f"{names[0]} has no {trained.blueprint.langs.target} side, and {config.objective.name} with these "
            "settings needs references. Source text alone serves mrt, rloo, grpo and reinforce, with a reward "
            "that takes no references."
        )
    return objective


def _needs_a_trained_model(config: Config) -> str:
    corpora = [f"--train {corpus.corpus}" for corpus in config.train] + [f"--valid {name}" for name in config.valid]
    return (
        f"The objective {config.objective.name} learns from a model's own translations, so it needs a trained "
        f"model, and {config.model.name} is a fresh one. First run\n"
        f"  payoff train --langs {config.langs} {' '.join(corpora)} --model {config.model.name} --out runs/ce\n"
        "and then repeat this command with --model runs/ce."
    )
