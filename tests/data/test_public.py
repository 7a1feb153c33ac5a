import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from urllib.error import URLError

import pytest
from data.corpus_writers import read, write

from payoff.data import public
from payoff.errors import PayoffError
from payoff.languages import Langs


@pytest.fixture(autouse=True)
def origin(tmp_path, monkeypatch):
    """The folder that a server on loopback offers as Multi30k."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("PAYOFF_MULTI30K_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield tmp_path
    server.shutdown()
    server.server_close()


@pytest.fixture
def small_multi30k(origin, monkeypatch):
    for name, text in ("val.de.gz", b"Hund\n"), ("val.en.gz", b"dog\n"):
        (origin / name).write_bytes(gzip.compress(text))
        monkeypatch.setitem(public.MULTI30K_SHA256, name, hashlib.sha256(text).hexdigest())


def test_multi30k_is_downloaded_once_with_its_terms(small_multi30k, origin, caplog):
    assert read("multi30k:valid") == [("Hund", "dog")]
    (origin / "val.de.gz").unlink()
    assert read("Multi30k:valid", Langs("en", "de")) == [("dog", "Hund")]
    assert caplog.text.count("non-commercial") == 1


def test_a_truncated_download_is_fetched_again(small_multi30k, cache):
    read("multi30k:valid")
    (cache / "multi30k/val.en.gz").write_bytes(b"\x1f")
    assert read("multi30k:valid") == [("Hund", "dog")]


def test_a_wrong_checksum_is_refused_and_not_kept(small_multi30k, origin, cache):
    (origin / "val.en.gz").write_bytes(gzip.compress(b"cat\n"))
    with pytest.raises(PayoffError, match="wrong checksum"):
        read("multi30k:valid")
    assert not (cache / "multi30k/val.en.gz").exists()


def test_offline_the_message_says_what_to_put_where(small_multi30k, origin, cache):
    fetched = {path.name: path.read_bytes() for path in origin.iterdir()}
    (origin / "val.de.gz").unlink()
    with pytest.raises(PayoffError, match=r"Download http.*val\.de\.gz and http.*val\.en\.gz into .*multi30k"):
        read("multi30k:valid")
    for name, content in fetched.items():
        (cache / "multi30k" / name).write_bytes(content)
    assert read("multi30k:valid") == [("Hund", "dog")]


@pytest.mark.parametrize(("part", "count"), [("train", 29_000), ("valid", 1014), ("test2016", 1000)])
def test_the_checksums_are_those_of_the_real_corpus(real_data, origin, part, count):
    for language in "de", "en":
        [path] = (real_data / "multi30k").glob(f"{part}.{language}*")
        packed = path.read_bytes() if path.suffix == ".gz" else gzip.compress(path.read_bytes())
        (origin / f"{public.MULTI30K_PARTS[f'multi30k:{part}']}.{language}.gz").write_bytes(packed)
    assert len(read(f"multi30k:{part}")) == count


def test_wrong_names_and_languages():
    with pytest.raises(PayoffError, match="Did you mean 'multi30k:valid'"):
        read("multi30k:val")
    with pytest.raises(PayoffError, match="not for fr-en"):
        read("multi30k:valid", Langs("fr", "en"))


def test_sacrebleu_sets(tmp_path, monkeypatch):
    from sacrebleu.dataset import DATASETS

    def offline():
        raise URLError("no network")

    test_set = DATASETS["wmt17"]
    monkeypatch.setattr(test_set, "_outdir", str(tmp_path))
    monkeypatch.setattr(test_set, "maybe_download", offline)
    with pytest.raises(PayoffError, match="sacrebleu -t wmt17 -l de-en"):
        read("wmt17")
    with pytest.raises(PayoffError, match="has no ja-en"):
        read("wmt17", Langs("ja", "en"))
    monkeypatch.setattr(test_set, "fieldnames", lambda langs: ["src", "ref"])
    write(tmp_path / "wmt17.de-en.src", "Hund\n")
    write(tmp_path / "wmt17.de-en.ref", "dog\n")
    assert read("wmt17") == read("sacrebleu:wmt17") == [("Hund", "dog")]
