import functools
import io
import os
import signal
import sys
from collections import namedtuple
from pathlib import Path

import pytest
from tiny import SMALL_MODELS

import payoff
from payoff.cli import main
from payoff.data.demo import generate

Finished = namedtuple("Finished", "status out err")


def pytest_collection_modifyitems(items):
    """The slowest file starts first, so that parallel workers end together."""
    items.sort(key=lambda item: item.path.name != "test_installed.py")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real corpora. Tests that use it are skipped without it."""
    folder = os.environ.get("PAYOFF_DATA")
    if not folder:
        pytest.skip("PAYOFF_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAYOFF_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """A folder with small generated `train`, `valid` and `test` corpora."""
    folder = tmp_path_factory.mktemp("corpus")
    pairs = generate(640, seed=1)
    for name, part in (("train", pairs[:600]), ("valid", pairs[600:620]), ("test", pairs[620:])):
        for language, lines in zip(("de", "en"), zip(*part, strict=True), strict=True):
            (folder / f"{name}.{language}").write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return folder


@pytest.fixture(scope="session")
def quick(corpus):
    """Keywords for `payoff.train` that take a second or less; a model and a budget are still to be added."""
    return {"langs": "de-en", "train": str(corpus / "train"), "valid": str(corpus / "valid"), "device": "cpu"}


@pytest.fixture(scope="session")
def runs(quick, tmp_path_factory):
    """A briefly trained run of each architecture, with one vocabulary. Tests must not change them."""
    folder = tmp_path_factory.mktemp("runs")
    training = {"valid_steps": 75, "learning_rate": 1e-2}
    return {
        name: payoff.train(**quick, model=model, steps=150, batch_tokens=400, training=training, out=folder / name).path
        for name, model in SMALL_MODELS.items()
    }


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line in this process, and returns its exit status, output and messages."""

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "argv", ["payoff", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as stop:
            main()
        signal.signal(signal.SIGTERM, handler)
        out, err = capsys.readouterr()
        status = stop.value.code
        return Finished(1, out, f"{err}{status}\n") if isinstance(status, str) else Finished(status or 0, out, err)

    return run


@pytest.fixture(scope="session")
def family(tmp_path_factory):
    """From a pretrained family's name to the folder of a small random model. Tests must not change it."""
    import families

    return functools.cache(lambda name: families.build(name, tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="session")
def from_the_hub():
    """From a model's name to itself. Tests that use one are skipped where it can't be downloaded."""
    from huggingface_hub import hf_hub_download

    def available(name):
        try:
            hf_hub_download(name, "config.json")
        except Exception as error:
            pytest.skip(f"{name} can't be downloaded: {error}")
        return name

    return available


@pytest.fixture(scope="session", autouse=True)
def run_reports():
    """Plotting would double the time of most training tests. The tests of the report call this."""
    from payoff.study import curves

    with pytest.MonkeyPatch.context() as patch:
        write = curves.write_run_report
        patch.setattr(curves, "write_run_report", lambda run: None)
        yield write
