"""`-o` gives what a shell's `>` would, and is whole whoever else writes."""

import os
import stat
from compression import zstd

import pytest

from payoff import PayoffError
from payoff.cli.streams import writing


def write(path, text):
    with writing(str(path), []) as out:
        out.write(text)


def test_of_two_writers_the_file_is_wholly_that_of_one_that_succeeded(tmp_path):
    path = tmp_path / "out"
    with pytest.raises(ZeroDivisionError), writing(str(path), []) as failing:
        with writing(str(path), []) as slow:
            for file, text in ((slow, "slow\n"), (failing, "failing\n" * 9)):
                print(text, end="", file=file, flush=True)
            write(path, "quick\n")
            assert path.read_text() == "quick\n"
        raise ZeroDivisionError
    assert [(own.name, own.read_text()) for own in tmp_path.iterdir()] == [("out", "slow\n")]


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_file_keeps_its_mode_and_is_private_meanwhile(tmp_path, mode):
    (path := tmp_path / "out").touch()
    path.chmod(mode)
    with writing(str(path), []):
        assert not any(own.stat().st_mode & 0o077 for own in tmp_path.iterdir() if own != path)
    assert stat.S_IMODE(path.stat().st_mode) == mode


def test_a_read_only_file_is_refused_before_any_work(tmp_path, monkeypatch):
    (path := tmp_path / "out").write_text("kept")
    path.chmod(0o444)
    # As it is for any user but root.
    monkeypatch.setattr(os, "access", lambda own, _: bool(os.stat(own).st_mode & stat.S_IWUSR))
    with pytest.raises(PayoffError, match="out: Permission denied"), writing(str(path), []):
        pytest.fail("it was opened")
    assert path.read_text() == "kept"


def test_links_of_both_kinds_are_written_through(tmp_path):
    (path := tmp_path / "out").write_text("something longer")
    (tmp_path / "soft").symlink_to(path)
    write(tmp_path / "soft", "something")
    assert path.read_text() == "something"
    (tmp_path / "hard").hardlink_to(path)
    write(tmp_path / "hard", "new")
    assert path.read_text() == "new"


def test_a_log_that_the_shell_has_opened_is_not_erased(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as opened:
        write(f"/dev/fd/{opened.fileno()}", "later\n")
    assert log.read_text() == "earlier\nlater\n"


def test_every_row_of_a_corpus_gets_a_line(command, runs, tmp_path):
    (tmp_path / "partly.tsv").write_text(
        "Der Mann liest.\t\nDer Hund, er bellt.\t\nDas Kind lacht.\tThe child laughs.\n"
    )
    output = tmp_path / "out.zst"
    assert command("translate", runs["cgru"], "--corpus", tmp_path / "partly.tsv", "-o", output).status == 0
    assert len(zstd.decompress(output.read_bytes()).splitlines()) == 3
