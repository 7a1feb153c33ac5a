import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
import yaml
from tiny import assert_same_run, last_weights

import payoff
from payoff import PayoffError
from payoff.data import prepare
from payoff.study.folder import holding_study
from payoff.study.local import LocalPool
from payoff.training.folder import RunFolder


def names(paths):
    listed = sorted("/".join(path.parts[path.parts.index("runs") + 1 :]) for path in paths)
    paths.clear()
    return listed


def test_a_study_takes_new_arms_seeds_and_tests_and_repeats_nothing(
    small_study, started, tmp_path, corpus, monkeypatch
):
    monkeypatch.setenv("PAYOFF_CACHE", str(tmp_path / "cache"))
    builds, build = [], prepare._build
    monkeypatch.setattr(prepare, "_build", lambda *arguments: builds.append(build(*arguments)))
    out, arms = tmp_path / "study", {"ce": {}, "raml": {"objective": "raml"}}
    payoff.compare(small_study, out=out, seeds=1, arms=arms)
    assert names(started) == ["ce/seed-1", "raml/seed-1"] and len(builds) == 1
    assert "No verdict: it takes two" in payoff.compare(small_study, out=out, seeds=1, arms=arms).verdict[0]
    assert not started

    out = shutil.move(out, tmp_path / "moved")
    arms["mrt"] = {"objective": {"name": "mrt", "samples": 2}, "start": "ce", "steps": 1, "batch_sentences": 2}
    report = payoff.compare(small_study, out=out, arms=arms)
    assert names(started) == ["ce/seed-2", "mrt/seed-1", "mrt/seed-2", "raml/seed-2"] and not report.failed
    for seed in (1, 2):
        first, second = (RunFolder(out / f"runs/{arm}/seed-{seed}").read_metrics() for arm in ("ce", "mrt"))
        assert second[0]["valid_perplexity"] == first[-1]["valid_perplexity"]

    (tmp_path / "more.tsv").write_text("de\ten\nDer Hund.\tThe dog.\n\t\nEin Mann.\tA man.\n")
    monkeypatch.setattr("payoff.training.run.train", None)
    report = payoff.compare(small_study, out=out, arms=arms, test=[corpus / "test", tmp_path / "more.tsv"])
    assert len(report.results["comparisons"]) == 8 and not report.failed


def test_a_changed_setting_or_corpus_never_passes_for_the_finished_run(small_study, started, tmp_path, corpus):
    data = shutil.copytree(corpus, tmp_path / "data")
    settings = {"out": tmp_path / "study", "seeds": 1, "train": data / "train"}
    payoff.compare(small_study, **settings)
    before = last_weights(tmp_path / "study/runs/ce/seed-1")
    assert "batch_tokens was 200" in payoff.compare(small_study, **settings, batch_tokens=300).failed[0]["cause"]
    assert all(value.equal(before[key]) for key, value in last_weights(tmp_path / "study/runs/ce/seed-1").items())
    assert payoff.compare(small_study, **settings, steps=6).results["runs"][0]["best_step"] in (4, 6)
    assert last_weights(tmp_path / "study/runs/ce/seed-1")["optimizer.steps"] == 6
    (data / "train.en").write_text(
        (data / "train.en").read_text("utf-8").replace("dog", "cat").replace("the", "a"), "utf-8"
    )
    assert "data has changed" in payoff.compare(small_study, **settings, steps=6).failed[0]["cause"]


def test_a_changed_reward_is_noticed_where_only_the_study_sees_its_code(small_study, started, tmp_path, monkeypatch):
    def reward(hypotheses):
        return [0] * len(hypotheses)

    version = "first"
    monkeypatch.setattr("payoff.metrics.user._code_digest", lambda code: "unknown" if started else version)
    settings = {"out": tmp_path, "seeds": 1, "objective": "raml", "reward": reward}
    assert not payoff.compare(small_study, **settings).failed
    started.clear()
    version = "second"
    assert "code:second" in payoff.compare(small_study, **settings).failed[0]["cause"]


def test_failed_runs_are_shown_and_the_rest_go_on(small_study, tmp_path, command):
    (tmp_path / "bad.py").write_text(
        "import os\n"
        "def raises(hypotheses): print('noise'); raise ValueError('no good')\n"
        "def dies(hypotheses): os.kill(os.getpid(), 9)\n"
    )
    arms = {name: {"objective": "raml", "reward": f"{tmp_path / 'bad.py'}:{name}"} for name in ("raises", "dies")}
    study = small_study | {"seeds": [1], "arms": {"ce": {}, **arms, "after": {"start": "dies"}, "last": {"steps": 2}}}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    listed = command("compare", tmp_path / "study.yaml", "--out", tmp_path / "out", "--dry-run")
    assert listed.out.count("to do") == 5 and not (tmp_path / "out").exists()

    done = command("compare", tmp_path / "study.yaml", "--out", tmp_path / "out", "--jobs", 2)
    runs = {run["arm"]: run for run in json.loads((tmp_path / "out/report.json").read_bytes())["runs"]}
    assert done.status == 1 and "3 of 5 runs failed" in done.out and "noise" not in done.out
    assert [name for name, run in runs.items() if run["status"] == "finished"] == ["ce", "last"]
    for arm, cause in (("raises", "no good"), ("dies", "process died"), ("after", "dies, seed 1")):
        assert cause in runs[arm]["cause"] and cause in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_killed_study_goes_on_to_the_same_runs(number, small_study, started, tmp_path):
    study = small_study | {
        "seeds": [1],
        "base": small_study["base"] | {"steps": 30, "training": {"log_steps": 1, "valid_steps": 60}},
    }
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    run = tmp_path / "broken/runs/ce/seed-1"
    arguments = ["-m", "payoff", "compare", tmp_path / "study.yaml", "--out", tmp_path / "broken"]
    threads = {"LOKY_MAX_CPU_COUNT": str(torch.get_num_threads())}
    # A shell starts its background jobs, and so this test's, with SIGINT ignored.
    options = {"env": os.environ | threads, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, **options) as process:
        while not (run / "metrics.jsonl").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(number)
        assert b"Traceback" not in process.stderr.read()  # It ends only when the worker has gone too.
    assert (run / "checkpoint.safetensors").exists() and not (run / "result.json").exists()
    for name in ("broken", "whole"):
        assert not payoff.compare(study, out=tmp_path / name).failed
    assert_same_run(run, tmp_path / "whole/runs/ce/seed-1")


def test_a_study_keeps_out_of_what_is_not_its_own(small_study, tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(PayoffError, match="not a payoff study"):
        payoff.compare(small_study, out=tmp_path)
    with holding_study(tmp_path / "study"), pytest.raises(PayoffError, match="Another study"):
        payoff.compare(small_study, out=tmp_path / "study")
    with pytest.raises(PayoffError, match="No run of this study has finished"):
        payoff.compare(small_study, out=tmp_path / "study", report_only=True)
    (tmp_path / "study/study.json").write_text('{"format_version": 2}')
    with pytest.raises(PayoffError, match="format version 2"):
        payoff.compare(small_study, out=tmp_path / "study")


def test_runs_are_spread_over_gpus(monkeypatch, small_study):
    from payoff.config import Config
    from payoff.study.trial import Job

    placed = []
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("subprocess.Popen", lambda *_, **__: None)
    monkeypatch.setattr("payoff.study.local._Worker.begin", lambda self, job: placed.append(job.config.device))
    pool = LocalPool(None, 9, on_gpus=True)
    while pool.has_room():
        pool.submit(Job(Config(), "", {}))
    assert placed == ["cuda:0", "cuda:1"]


SBATCH = """#!/bin/sh
cd "$(dirname "$0")"
echo "$1" >> submitted
id=$(wc -l < submitted)
cd - > /dev/null
SLURM_JOB_ID=$id SLURM_PROCID=0 SLURM_NTASKS=1 SLURM_LOCALID=0 SLURM_NODEID=0 SLURM_JOB_NUM_NODES=1 \\
    SLURM_JOB_NODELIST=localhost sh "$1" > /dev/null 2>&1 &
echo "Submitted batch job $id"
"""
SRUN = '#!/bin/sh\nwhile [ "$1" != "{python}" ]; do shift; done\nexec "$@"\n'
SACCT = '#!/bin/sh\necho "JobID|State|NodeList"\necho "1|RUNNING|localhost"\n'


def test_on_slurm_a_job_under_way_is_awaited_and_not_sent_twice(small_study, tmp_path, monkeypatch):
    for name, script in (("sbatch", SBATCH), ("srun", SRUN.format(python=sys.executable)), ("sacct", SACCT)):
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    settings = {"out": tmp_path / "study", "seeds": 1, "slurm": {"partition": "short", "time": 30}}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("payoff.study.slurm.SlurmPool.next_ended", lambda self: 1 / 0)
        payoff.compare(small_study, **settings)
    assert [run["status"] for run in payoff.compare(small_study, **settings).results["runs"]] == ["finished"]
    assert len((tmp_path / "submitted").read_text().splitlines()) == 1
    script = Path(tmp_path / "study/slurm/1_submission.sh").read_text()
    assert "--partition=short" in script and "--time=30" in script
