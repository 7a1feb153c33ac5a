"""The start that counting gives, against correlations from numpy."""

import numpy as np
import pytest
import torch
from tiny import SMALL_MODELS, assert_same_run, random_rows

import payoff
from payoff.models.cooccurrence import cooccurrence_vectors
from payoff.ragged import Ragged


@pytest.mark.parametrize("joint", [True, False])
def test_cosines_are_the_correlations_of_presence(joint):
    generator = np.random.default_rng(0)
    torch.manual_seed(0)
    sources = random_rows(generator, 400)
    targets = [[token + 8 for token in row if generator.random() < 0.8] for row in sources]
    blocks = [(Ragged.of(sources[at : at + 200]), Ragged.of(targets[at : at + 200])) for at in (0, 200)]
    source, target = cooccurrence_vectors(blocks, (20 if joint else 12, 20), joint, width=8192)
    present = [[token in a + b for a, b in zip(sources, targets, strict=True)] for token in range(4, 20)]
    vectors = torch.cat([source[4:12], target[12:]])
    np.testing.assert_allclose(vectors @ vectors.T, np.corrcoef(present), atol=0.05)
    assert not source[:4].any()


@pytest.mark.parametrize(("architecture", "joint"), [("transformer", True), ("cgru", False)])
def test_words_start_nearest_their_translations_and_a_resumed_run_is_not_started_again(architecture, joint, tmp_path):
    rows = random_rows(np.random.default_rng(0), 300, size=24)
    for side in ("de", "en"):
        (tmp_path / f"train.{side}").write_text("".join(" ".join(f"{side}{n}" for n in row) + "\n" for row in rows))
    settings = {
        "langs": "de-en",
        "train": tmp_path / "train",
        "model": SMALL_MODELS[architecture],
        "tokenizer": {"name": "segmented", "joint": joint},
        "training": {"init": "cooccurrence", "schedule": "constant", "learning_rate": 1e-5, "valid_steps": 1},
        "device": "cpu",
    }
    translator = payoff.train(**settings, steps=1, out=tmp_path / "resumed").load()
    model, tokenizer = translator.models[0], translator.tokenizer
    sources = torch.tensor(tokenizer.encode_source([" ".join(f"de{n}" for n in range(4, 24))])[0])
    targets = torch.tensor(tokenizer.encode_target([" ".join(f"en{n}" for n in range(4, 24))])[0])
    nearest = (model.source_embedding(sources) @ model.output.weight[targets].T).argmax(1)
    assert nearest.tolist() == list(range(20))
    assert_same_run(*(payoff.train(**settings, steps=2, out=tmp_path / name).path for name in ("resumed", "whole")))
