from pathlib import Path

import pytest

from payoff import PayoffError
from payoff.study.definition import read_study
from payoff.study.plan import plan_study

STUDY = """
base: {langs: de-en, train: data/train, valid: data/valid, model: cgru-small, steps: 4000}
test: data/test
seeds: [1, 2, 3]
arms:
  ce:   {objective: ce}
  raml: {objective: raml, grid: {objective.tau: [0.8, 0.85, 0.9]}}
  mrt:  {objective: mrt, start: ce}
"""


@pytest.fixture
def planned(tmp_path):
    def plan(*overrides, text=STUDY, **values):
        (tmp_path / "study.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return plan_study(read_study(tmp_path / "study.yaml", values, overrides), Path("out"))

    return plan


def test_every_arm_point_and_seed_is_a_run_and_a_start_is_of_the_same_seed(planned):
    trials = planned().trials
    assert len(trials) == len({trial.path for trial in trials}) == 15
    assert [trial.config.objective.tau for trial in trials if trial.arm == "raml"] == [0.8, 0.85, 0.9] * 3
    for trial in (trial for trial in trials if trial.arm == "mrt"):
        assert (
            trial.config.model.name == str(Path(f"out/runs/ce/seed-{trial.seed}")) and trial.config.seed == trial.seed
        )
        assert trials.index(trial.start) < trials.index(trial)


def test_all_arms_select_by_one_metric(planned):
    plan = planned("arms.mrt.reward=ter", "metrics=[chrf, bleu]")
    assert {trial.config.select_by for trial in plan.trials} == {"chrf"}
    assert (planned().metrics, planned(select_by="chrf").metrics) == (["bleu", "chrf"], ["chrf", "bleu"])


def test_an_arms_budget_replaces_the_bases(planned):
    mrt = next(trial.config for trial in planned("arms.mrt.minutes=5").trials if trial.arm == "mrt")
    assert (mrt.steps, mrt.minutes) == (None, 5)


def test_an_arm_that_starts_from_a_grid_continues_each_of_its_points(planned):
    trials = [trial for trial in planned("arms.mrt.start=raml", "seeds=7").trials if trial.arm == "mrt"]
    assert [trial.point for trial in trials] == [{"raml: objective.tau": tau} for tau in (0.8, 0.85, 0.9)]


def test_any_name_gets_a_folder_of_its_own_inside_the_study():
    names = ["a", "A", "a/b", "a_b", "../..", ".", "<b>", "ü", "ö", "x" * 300, "x" * 301, "seed-1", 1]
    study = read_study({"base": {"langs": "de-en"}, "test": "t", "seeds": 1, "arms": dict.fromkeys(names)}, {})
    paths = [trial.path for trial in plan_study(study, Path("/out")).trials]
    assert len({str(path).lower() for path in paths}) == len(names)
    assert all(
        path.resolve().parent.parent == Path("/out/runs").resolve() and len(path.parent.name) < 99 for path in paths
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_study(encoding, planned):
    found = planned(text=STUDY.replace("\n", "\r\n\r\n").encode(encoding))
    assert [trial.config for trial in found.trials] == [trial.config for trial in planned().trials]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("arms.mrt.start=cee", "Did you mean 'ce'"),
        ("arms.ce.start=mrt", "circle"),
        ("arms.mrt.start=null", "In the arm mrt: .*start:"),
        ("arms.mrt.model=cgru-tiny", "either a start or a model"),
        ("arms.raml.grid={objective.tua: [1]}", "In the arm raml: .*objective.tau"),
        ("arms.raml.grid={objective.tau: []}", "at least 1"),
        ("arms.raml.grid=[1, 2]", "write a grid as"),
        ("arms.raml.select_by=chrf", "Move select_by"),
        ("arms.ralm.steps=1", "Did you mean 'raml'"),
        ("seed=4", "seeds"),
        ("seeds=[]", "seeds"),
        ("test=[]", "needs a test corpus"),
        ("base=3", "key: value"),
        (f"seeds={list(range(3000))}", "at most 10,000 runs"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_before_anything_runs(override, message, planned):
    with pytest.raises(PayoffError, match=message):
        planned(override)


def test_the_thesis_has_two_baselines_and_24_settings_of_raml():
    study = read_study("thesis", {"langs": "de-en", "train": "a", "valid": "b", "test": "c", "seeds": 1})
    configs = [trial.config for trial in plan_study(study, Path("out")).trials]
    raml = {(own.reward, own.objective.samples, own.objective.tau) for own in configs if own.objective.name == "raml"}
    assert len(configs) == 26 and len(raml) == 24
    assert {samples for reward, samples, _ in raml if reward.startswith("bleu")} == {2, 3}
    assert (configs[0].objective.label_smoothing, configs[-1].objective.samples) == (0, 70)
    assert {own.tokenizer.name for own in configs} == {"moses"}
