from pathlib import Path

import pytest
import yaml

from payoff.errors import PayoffError
from payoff.recipes import load_config


def complete(recipe=None, overrides=(), **values):
    return load_config(recipe, {"langs": "de-en"} | values, overrides).completed(None)


def test_flags_beat_the_recipe_and_set_beats_flags(tmp_path):
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text("seed: 2\nsteps: 5\nbatch_sentences: 8\nobjective: {name: raml, tau: 0.7, samples: 2}\n")
    config = complete(recipe, ["objective.tau=0.9", "steps=7"], steps=6, objective="RAML", batch_tokens=99)
    assert (config.seed, config.steps, config.objective.tau, config.objective.samples) == (2, 7, 0.9, 2)
    assert (config.batch_tokens, config.batch_sentences) == (99, None)
    assert complete(recipe, objective="ce").objective.model_dump() == {"name": "ce", "label_smoothing": 0.1}


def test_a_recipe_as_windows_saves_it(tmp_path):
    recipe = tmp_path / "recipe.yaml"
    recipe.write_bytes(
        b"\xef\xbb\xbfmodel: CGRU-Small\r\n\r\nobjective: RAML\r\n"
        b"training.learning_rate: 1e-4\r\ndata: {source_column: no}\r\n"
    )
    config = complete(recipe)
    assert (config.model.name, config.objective.name, config.training.learning_rate) == ("cgru-small", "raml", 1e-4)
    assert config.data.source_column == "no"


def test_a_complete_config_reads_back_unchanged(tmp_path):
    config = complete("thesis", train=["a=2", Path("b=c")], objective="raml")
    assert [(item.corpus, item.weight) for item in config.train] == [("a", 2), ("b=c", 1)]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config.as_plain()))
    assert complete(tmp_path / "config.yaml").as_plain() == config.as_plain()


def test_the_thesis_recipe_is_table_b1():
    config = complete("thesis")
    model = config.model.settings(None)
    assert (model.embedding_size, model.state_size, config.vocab_size, config.tokenizer.merges) == (
        500,
        1024,
        90_000,
        89_500,
    )
    assert (config.batch_sentences, config.data.max_length, config.objective.label_smoothing) == (80, 50, 0)
    assert (config.training.optimizer, config.training.learning_rate, config.training.clip) == ("adam", 1e-4, None)
    assert complete("thesis", objective="raml").objective.tau == 0.95
    assert complete("thesis", ["objective.tau=0.8"], objective="raml").objective.tau == 0.8
    mrt = complete("thesis", ["objective=mrt"]).objective
    assert (mrt.samples, mrt.alpha, mrt.reference) == (70, 0.005, False)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["stepz=3"], "Did you mean 'steps'"),
        (["learning_rate=0.1"], "Did you mean 'training.learning_rate'"),
        (["training.checkpoint_step=3"], "Did you mean 'training.checkpoint_steps'"),
        (["objective=raml", "objective.taus=1"], "Did you mean 'objective.tau'"),
        (["objective.tau=1"], "objective.tau"),
        (["objective=rmal"], "Did you mean 'raml'"),
        (["model.drop_out=0.1"], "Did you mean 'model.dropout'"),
        (["model.heads=7"], "7 heads don't divide"),
        (["steps=0"], "steps.*greater than or equal to 1"),
        (["minutes=.nan"], "minutes"),
        (["training.betas=[0.9, 1]"], "training.betas"),
        (["training=fast"], "training"),
        (["steps"], "key=value"),
        (["langs=german"], "source-target"),
        (["objective=raml", "reward=edit", "objective.expected_labels=true"], "needs hamming"),
    ],
)
def test_a_mistake_is_named(overrides, message):
    with pytest.raises(PayoffError, match=message):
        complete(None, overrides)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps: 1\nsteps: 2\n", "given twice"),
        ("- a\n", "key: value"),
        ("a: [\n", "line 2"),
        ("seed: !!python/name:os.getcwd\n", "constructor"),
    ],
)
def test_a_bad_recipe_is_named(tmp_path, text, message):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(PayoffError, match=message):
        complete(tmp_path / "recipe.yaml")


def test_a_presets_training_defaults_give_way_to_the_users():
    def training(**own):
        return complete(training=own).training

    assert (training().init, training().sort_window) == ("cooccurrence", 1)
    assert (training(init="random").init, training(warmup=0).warmup) == ("random", 0)
    assert training(learning_rate=None).learning_rate == training().learning_rate


@pytest.mark.parametrize(
    "first",
    [
        {"model": "transformer-small"},
        {"model": "cgru-tiny", "objective": "raml"},
        {"model": "cgru-tiny", "objective": "raml", "reward": "edit", "training.clip": 3.0, "batch_tokens": 77},
    ],
)
@pytest.mark.parametrize(
    "then", [{"objective": "mrt", "model": "TRAINED"}, {"objective": "raml", "reward": "bleu"}, {}]
)
def test_a_runs_filled_in_defaults_are_not_taken_for_choices(first, then, runs, tmp_path):
    def complete(recipe, values):
        config = load_config(recipe, {key: runs["cgru"] if own == "TRAINED" else own for key, own in values.items()})
        return config.completed(config.inherited()).as_plain()

    first = first | {"langs": "de-en"}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(complete(None, first)))
    assert complete(tmp_path / "config.yaml", then) == complete(None, first | then)


def test_segmented_text_keeps_every_piece_unless_a_size_is_given():
    config = load_config(None, {"langs": "de-en", "tokenizer": "segmented"})
    assert config.completed(None).vocab_size >= 100_000
    assert config.model_copy(update={"vocab_size": 500}).completed(None).vocab_size == 500
