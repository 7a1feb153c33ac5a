"""Putting a run together: its data, model, objective and folder."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any

import torch
import yaml

from payoff.atomic import write_text
from payoff.config import Config
from payoff.data import PreparedData
from payoff.data.batching import TrainingSet
from payoff.data.cache import digest
from payoff.data.holdout import NothingUnseen
from payoff.data.prepare import Exclusions
from payoff.devices import explaining_memory, keep_freed_memory, pick_precision
from payoff.errors import PayoffError
from payoff.languages import Langs
from payoff.metrics import Metric, create_metric
from payoff.metrics.spec import create_selector
from payoff.models.adapters import add_adapters
from payoff.models.base import OwnModel
from payoff.models.history import HISTORY
from payoff.models.storage import Blueprint, TrainedModel
from payoff.models.tensor_files import TensorFile
from payoff.objectives import objective_class
from payoff.objectives.base import Objective, Task
from payoff.objectives.rewarding import Rewarder
from payoff.objectives.tally import Tally
from payoff.preparation import prepare, warn_of_unwritable_text
from payoff.text import Tokenizer
from payoff.training.folder import RunFolder
from payoff.training.identity import identity_of, metric_identity, require_same_run
from payoff.training.ranks import Ranks
from payoff.training.resuming import migrated_identity, starting_history, stored_blueprint
from payoff.training.trainer import Trainer
from payoff.training.validation import Validator

log = logging.getLogger(__name__)

_COUNTED_PAIRS, _COUNTED_AT_ONCE = 300_000, 30_000


@dataclass(frozen=True)
class StudyTerms:
    """What a study asks of its runs, beyond their settings. All of them validate on the same pairs."""

    fingerprints: Mapping[str, str | None] = field(default_factory=dict)
    """Of `reward` and `select_by`, from a process that sees their code, where this one may not."""
    test_sources: Sequence[str] = ()
    """Those sources of the training data that a test set has too."""


def assemble(
    config: Config, folder: RunFolder, stack: ExitStack, ranks: Ranks = Ranks(), terms: StudyTerms | None = None
) -> Trainer:
    """Takes the folder and builds the trainer, at the checkpoint if there is one. `stack` owns what stays open."""
    device = ranks.device(config.device)
    # A run continues from its own folder, whatever has become of the model that it started from.
    checkpoint = folder.read_checkpoint()
    start = None if checkpoint else config.model.load(config.langs)
    inherited = start.blueprint if start else Blueprint.load(folder.model) if config.model.is_trained else None
    config = config.completed(inherited)
    langs = Langs.parse(config.langs or "")
    kind = objective_class(config.objective.name)
    if kind.searches and not config.model.is_trained:
        raise PayoffError(_needs_a_trained_model(config))
    reward = stack.enter_context(closing(create_metric(config.reward, langs.target)))
    selector = create_selector(config.select_by, langs.target, (config.reward, reward), stack)

    history = starting_history(config, folder, checkpoint)
    withheld = folder.read_withheld() if checkpoint else terms.test_sources if terms else []
    stored = (inherited or stored_blueprint(folder)) if checkpoint else None
    config, prepared = _with_data(config, folder, inherited, stored, Exclusions(history.seen, withheld))
    data = TrainingSet(prepared.stores, [corpus.weight for corpus in config.train])
    longest = max(int(data.source_lengths.max()) - 1, inherited.longest_source if inherited else 0)
    blueprint = Blueprint(config.model.settings(inherited), prepared.tokenizer, langs, longest)
    validator = Validator(prepared.valid, selector, reward if kind.searches else None, langs.target, ranks)
    metrics = metric_identity("reward", reward) | metric_identity("select_by", selector)
    identity = identity_of(config, {"data": prepared.fingerprint, **metrics, **(terms.fingerprints if terms else {})})

    checkpoint = _take_folder(folder, identity, prepared, stack, ranks)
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
        fits_validation = not (config.valid or config.data.holdout or terms)
        trainer = Trainer(config, identity, folder, data, trained, objective, validator, ranks, fits_validation)
    if ranks.leads:
        if checkpoint and not stored:
            log.warning("Files of %s were missing or damaged, and are written again.", folder.model)
        if not (checkpoint and stored):
            blueprint.save(folder.model)
        if not (checkpoint and (folder.model / HISTORY).exists()):
            history.continued(digest(identity), prepared.seen).save(folder.model)
        folder.write_withheld(withheld)
    if checkpoint:
        trainer.restore(checkpoint)
        log.info("Continuing from step %d", trainer.state.step)
    if ranks.leads:
        write_text(folder.config, yaml.safe_dump(config.as_plain(), sort_keys=False, allow_unicode=True))
    size = sum(parameter.numel() for parameter in trained.model.parameters() if parameter.requires_grad)
    log.info("Training %s (%s parameters) with %s on %s", config.model.name, f"{size:,}", config.objective.name, device)
    return trainer


def _with_data(
    config: Config, folder: RunFolder, inherited: Blueprint | None, stored: Blueprint | None, exclusions: Exclusions
) -> tuple[Config, PreparedData[Tokenizer]]:
    """`stored` is the run's own, if it is being continued."""
    tokenizer = inherited.tokenizer if inherited else None
    try:
        prepared = prepare(config, tokenizer, exclusions)
    except NothingUnseen:
        earlier = folder if stored else RunFolder(config.model.name)
        valid = earlier.read_config()["valid"] if earlier.config.exists() else []
        if not valid:
            raise
        log.info("The starting model has trained on this corpus, so it is validated as before, on %s.", valid[0])
        config = config.model_copy(update={"valid": valid})
        prepared = prepare(config, tokenizer, exclusions)
    # Another release of a library may learn another vocabulary from the same text. A run keeps its own.
    if stored and stored.tokenizer.fingerprint != prepared.tokenizer.fingerprint and not config.tokenizer.codes:
        prepared = prepare(config, stored.tokenizer, exclusions)
    keep_freed_memory()  # Only now, so that what preparing used goes back to the system.
    for line in prepared.summary():
        log.info("%s", line)
    warn_of_unwritable_text(prepared)
    return config, prepared


def _take_folder(
    folder: RunFolder, identity: dict[str, Any], prepared: PreparedData[Tokenizer], stack: ExitStack, ranks: Ranks
) -> TensorFile | None:
    """Returns the checkpoint to continue from, which is read again now that no other run can replace it."""
    ranks.by_leader(lambda: stack.enter_context(folder.held()))
    checkpoint = folder.read_checkpoint()
    seen = ranks.gather((identity, checkpoint and checkpoint.header["state"]["step"]))
    if any(own != seen[0] for own in seen):
        raise PayoffError(
            "The ranks see different settings, data or checkpoints. They need one shared --out and the same files."
        )
    if checkpoint:
        before = migrated_identity(checkpoint.header["identity"], identity, folder, prepared)
        require_same_run(before, identity, folder.path)
    return checkpoint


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
