"""The built wheel, outside the checkout, on the commands of the README and the tutorial at a small size."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SMALLER = {
    r"--minutes \d+": "--steps 1 --batch-sentences 2",
    r"multi30k:(train|valid|test)\w*": r"data/\1",
}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, ROOT], check=True)
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-compile", "--target", folder, *folder.glob("*.whl")], check=True
    )
    return folder


@pytest.fixture
def shell(installed, corpus, tmp_path):
    (tmp_path / "data").mkdir()
    for language in ("de", "en"):
        lines = (corpus / f"train.{language}").read_text("utf-8").splitlines(keepends=True)
        for name, part in (("train", lines[4:100]), ("valid", lines[:2]), ("test", lines[2:4])):
            (tmp_path / f"data/{name}.{language}").write_text("".join(part), "utf-8")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    paths = {"PYTHONPATH": str(installed), "PATH": f"{installed / 'bin'}{os.pathsep}{os.environ['PATH']}"}

    def run(script):
        command = ["bash", "-eo", "pipefail", "-c", script]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | paths, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr[-3000:]
        assert "Warning" not in done.stderr
        return done.stdout

    return run


def commands_of(page, **names):
    script = "".join(
        block
        for block in re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
        if not block.startswith("make")
    )
    for pattern, replacement in (SMALLER | names).items():
        script = re.sub(pattern, str(replacement), script)
    return script


def test_the_wheel_is_what_runs_and_is_typed(installed, shell):
    assert shell(f"{sys.executable} -c 'import payoff; print(payoff.__file__)'").startswith(str(installed))
    assert (installed / "payoff/py.typed").exists()


def test_the_demo_compares_three_objectives_and_points_at_its_report(shell, tmp_path):
    printed = shell("payoff demo --steps 1")
    assert [line.split()[0] for line in printed.splitlines() if " ± " in line] == ["ce", "raml", "mrt"]
    assert "generated" in printed and "payoff train --langs de-en" in printed
    assert "<h2" in (tmp_path / printed.split()[-1]).read_text("utf-8")


def test_the_thesis_recipe_and_study_ship(shell):
    data = "--langs de-en --train data/train --valid data/valid"
    assert "valid_bleu" in shell(f"payoff train thesis {data} --set model.state_size=32 --steps 1 --out thesis")
    assert shell(f"payoff compare thesis {data} --test data/test --out study --dry-run").startswith("78 runs")


def test_the_readmes_commands(shell, family):
    printed = shell(commands_of("README.md", **{"google-t5/t5-small": family("madlad")}))
    assert "mrt.out" in printed and "chrf" in printed.lower()


def test_the_tutorials_commands(shell, tmp_path):
    assert "mrt.out" in shell(commands_of("docs/tutorial.md"))
    assert (tmp_path / "runs/terminology/report.html").exists()
