import os
import shlex
import sys
from contextlib import closing

import pytest

from payoff.errors import PayoffError
from payoff.metrics import Segments, create_metric

SEGMENTS = Segments(["ä\n", "b c"], [["r"], ["ss"]], ["x", "yyy"], {"terms": [10, 20]})


@pytest.fixture
def server(write):
    def server(body, options=""):
        write(
            "server.py",
            f"import json, os, sys, time\nfor line in sys.stdin:\n    batch = json.loads(line)\n    {body}\n",
        )
        return closing(create_metric(f"process{options}:{shlex.quote(sys.executable)} -S -u server.py a+b"))

    return server


def test_the_child_sees_every_column(server):
    body = "print([len(h + r + s) + t for h, r, s, t in zip(*map(batch.get, %s))])"
    with server(body % ["hypotheses", "references", "sources", "terms"]) as metric:
        assert metric.rewards(SEGMENTS).tolist() == [14, 28]


def test_one_child_serves_until_closed(server):
    with server("print([os.getpid()] * 2)", "(references=false)") as metric:
        child = metric.score(Segments(["a", "b"]))
        assert metric.score(SEGMENTS) == child
    with pytest.raises(ProcessLookupError):
        os.kill(int(child), 0)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("sys.exit(3)", "ended with exit status 3"),
        ("print('Loading the model')", "'Loading the model', which is not JSON"),
        ("print('[1, NaN]')", "returned nan"),
        ("print([1])", "returned 1 values for 2"),
        ("print('{}')", "must return numbers"),
    ],
)
def test_faults_name_the_command(server, body, message):
    with server(body) as metric, pytest.raises(PayoffError, match=f"server.py.*{message}"):
        metric.rewards(SEGMENTS)


def test_a_child_that_never_reads_times_out():
    metric = create_metric(f"process(timeout=0.2):{shlex.quote(sys.executable)} -c 'import time; time.sleep(60)'")
    with pytest.raises(PayoffError, match="no answer in 0.2 seconds"):
        metric.rewards(Segments(["more than a pipe holds " * 10**5], [["a"]]))


def test_the_fingerprint_follows_the_script(server):
    with server("print([1])") as before, server("print([2])") as after:
        assert before.fingerprint != after.fingerprint


@pytest.mark.parametrize("command", ["", "./absent-program", "'unclosed"])
def test_a_bad_command_is_refused_at_once(command):
    with pytest.raises(PayoffError, match="the reward 'process:"):
        create_metric(f"process:{command}")
