"""Small models and corpora for tests, and row-by-row scoring with plain autograd as an oracle."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from safetensors.torch import load_file

from payoff.data import Pair, read_lines
from payoff.data.batching import Batch, TrainingSet
from payoff.metrics import create_metric
from payoff.models.base import Vocabulary
from payoff.models.cgru import CgruSettings
from payoff.models.transformer import TransformerSettings
from payoff.models.tree import Tree
from payoff.objectives import objective_class
from payoff.objectives.base import Task
from payoff.objectives.rewarding import Rewarder
from payoff.objectives.tally import Tally
from payoff.ragged import Ragged
from payoff.symbols import BOS, EOS, FIRST_ORDINARY, PAD

ARCHITECTURES = {
    "cgru": CgruSettings(embedding_size=6, state_size=8),
    "deep-cgru": CgruSettings(
        embedding_size=6, state_size=8, encoder_depth=3, decoder_depth=2, layer_norm=True, tied_embeddings=True
    ),
    "transformer": TransformerSettings(
        encoder_layers=2, decoder_layers=2, width=8, feed_forward=12, heads=2, dropout=0
    ),
}

SMALL_MODELS = {
    "cgru": {"name": "cgru-tiny", "embedding_size": 24, "state_size": 32},
    "transformer": {
        "name": "transformer-tiny",
        "encoder_layers": 1,
        "decoder_layers": 1,
        "width": 32,
        "feed_forward": 48,
    },
}


def tiny_model(name="transformer", size=12, seed=0, **changes):
    torch.manual_seed(seed)
    model = ARCHITECTURES[name].model_copy(update=changes).build(Vocabulary(size, size, joint=True))
    with torch.no_grad():
        # Fresh biases are 0 and fresh gains 1, which would hide mistakes in their use.
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return model.eval()


def random_rows(generator, count, size=12, longest=6):
    return [generator.integers(FIRST_ORDINARY, size, generator.integers(1, longest + 1)).tolist() for _ in range(count)]


def ended(rows):
    return Ragged.of(rows).ending_with(EOS)


def plain_logits(model, source, target):
    """[len(target), V] for one sentence alone; `source` has no EOS. Gradients flow through plain autograd."""
    tree = Tree.build(Ragged.of([target]), np.zeros(1, int), 1, model.device)
    states, output = model.decode(model.encode(ended([source])), tree), model.output
    logits = torch.nn.functional.linear(states, output.weight, output.bias) + output.shift(states)[:, None]
    return logits.index_fill(1, torch.tensor([BOS, PAD], device=model.device), -1e9)


def plain_log_probs(model, source, target, temperature=1.0):
    return (plain_logits(model, source, target) / temperature).log_softmax(1)[range(len(target)), list(target)]


def take_gradient(module):
    """The flat gradient, which is then cleared."""
    trained = [p for p in module.parameters() if p.requires_grad]
    flat = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in trained])
    module.zero_grad()
    return flat


def assert_same_gradient(found, expected, tolerance=1e-4):
    assert expected.norm() > 1e-9
    assert (found - expected).norm() <= tolerance * expected.norm()


def spell(row):
    return " ".join(f"w{token}" for token in row if token >= FIRST_ORDINARY)


class ListStore:
    def __init__(self, sources, targets, size):
        self.source, self.target = Ragged.of(sources), Ragged.of(targets)
        self.target_counts = np.bincount(self.target.values, minlength=size)

    def __len__(self):
        return len(self.source)

    def pairs(self, rows):
        return [Pair(spell(self.source[row]), spell(self.target[row])) for row in rows]


def make_batch(sources, targets, size=12, seed=0):
    data = TrainingSet([ListStore(sources, targets, size)], [1])
    return Batch.of(data, np.arange(len(sources)), (seed,))


def make_objective(name, model, batch, reward=None, chunk_tokens=4096, **settings):
    kind = objective_class(name)
    settings = kind.settings_class(name=name, **settings)
    tally, tokenizer = Tally(), SimpleNamespace(decode=lambda rows: [spell(row) for row in rows])
    rewarder = Rewarder(create_metric(settings.resolve(reward)), tokenizer, tally)
    data = batch.data
    ordinary = np.arange(len(data.target_counts)) >= FIRST_ORDINARY
    return kind(settings, Task(model, rewarder, tally, data.target_counts, ordinary, data.lengths.mean(), chunk_tokens))


def pairs_of(prefix):
    return list(zip(*(read_lines(f"{prefix}.{language}") for language in ("de", "en")), strict=True))


def table(path, pairs):
    path.write_text("de\ten\n" + "".join(f"{de}\t{en}\n" for de, en in pairs), "utf-8")
    return str(path)


def last_weights(run):
    """Everything in a run's checkpoint: the model, the objective's own state and the optimiser's."""
    return load_file(Path(run) / "checkpoint.safetensors")


def logged(run):
    """The lines of `metrics.jsonl` without their clock times."""
    lines = (Path(run) / "metrics.jsonl").read_bytes().splitlines()
    return [json.loads(line) | {"train_seconds": None} for line in lines]


def assert_same_run(found, expected):
    torch.testing.assert_close(last_weights(found), last_weights(expected), atol=0, rtol=0)
    assert logged(found) == logged(expected)
    best = "model/model.safetensors"
    assert (Path(found) / best).read_bytes() == (Path(expected) / best).read_bytes()


class InProcess:
    """A study's pool, without the seconds that a process takes to start."""

    def __init__(self, started):
        self.started, self.job = started, None

    def has_room(self):
        return self.job is None

    def submit(self, job):
        self.job = job
        self.started.append(job.path)

    def next_ended(self):
        job, self.job = self.job, None
        return job, job()

    def close(self):
        pass
