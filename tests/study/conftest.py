import pytest
from tiny import SMALL_MODELS, InProcess

from payoff.study.execution import Execution


@pytest.fixture
def started(monkeypatch):
    """Makes studies run in this process, and lists the folders of the jobs that they start."""
    paths = []
    monkeypatch.setattr(Execution, "_pool", lambda self, jobs: InProcess(paths))
    return paths


@pytest.fixture(scope="session")
def small_study(quick, corpus):
    base = quick | {"model": SMALL_MODELS["cgru"], "steps": 4, "batch_tokens": 200, "training": {"valid_steps": 100}}
    return {"base": base, "test": str(corpus / "test"), "seeds": [1, 2], "beams": [], "arms": {"ce": {}}}
