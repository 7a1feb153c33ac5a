import os
import random
import subprocess
import sys
import unicodedata
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from data.corpus_writers import DE_EN, PAIRS, WRITERS, ByteTokenizer, byte_recipe, prefix, tsv, write

from payoff.data import DataSettings, Pair, prepare_data
from payoff.data.seen import SeenPairs
from payoff.errors import PayoffError
from payoff.jit import compiled

NUMBERED = [(f"Satz {n}", f"sentence {n}") for n in range(400)]


def prepare(train, valid=(), tokenizer=None, **settings):
    train = [train] if isinstance(train, str) else train
    return prepare_data(train, list(valid), DE_EN, DataSettings(**settings), tokenizer or byte_recipe())


def texts(store):
    return [pair[:2] for pair in store.pairs(range(len(store)))]


@pytest.fixture
def valid(tmp_path):
    return [prefix(tmp_path, [("Katze", "cat"), ("", "blank")], "valid")]


def test_the_store_holds_ids_text_and_counts_across_blocks(tmp_path, valid, monkeypatch):
    monkeypatch.setattr("payoff.data.prepare._BLOCK_PAIRS", 3)
    rng = random.Random(0)
    rows = [(f"ä{n}" + "x" * rng.choice([0, 9, 300]), "y" * rng.randint(1, 9), str(n)) for n in range(200)]
    rows[:3] = [("x" * 300, "y", "")] * 3
    store = prepare(tsv(tmp_path / "c.tsv", [("de", "en", "note"), *rows]), valid).stores[0]
    kept = [row for row in rows if len(row[0]) < 200]
    assert store.source.tolist() == [list(row[0].encode()) for row in kept]
    assert store.target.tolist() == [list(row[1].encode()) for row in kept]
    assert store.pairs([7, 0, 7]) == [Pair(*kept[n][:2], {"note": kept[n][2]}) for n in (7, 0, 7)]
    counts = Counter("".join(row[1] for row in kept).encode())
    assert store.target_counts.tolist() == [counts[token] for token in range(256)]


def test_ids_beyond_sixteen_bits(tmp_path, valid):
    tokenizer = ByteTokenizer()
    tokenizer.source_size, tokenizer.encode_source = 70_000, lambda lines: [[69_999]] * len(lines)
    assert prepare(prefix(tmp_path, PAIRS), valid, tokenizer).stores[0].source[0].tolist() == [69_999]


def test_each_dropped_pair_is_counted_under_its_reason(tmp_path, valid):
    kept = [("Katze", "kitten"), ("a b", "a b c d")]
    dropped = [("", "x"), ("x", " "), ("Katze", "cat"), ("x" * 21, "yy"), ("x", "yy"), ("aa", "a b c")]
    dropped.append(("a b c d e", "a b c d e"))
    limits = {"min_length": 2, "max_length": 20, "max_ratio": 2, "max_words": 4}
    data = prepare(prefix(tmp_path, dropped + kept), valid, **limits)
    assert texts(data.stores[0]) == kept
    assert data.valid == [[Pair("Katze", "cat")]]
    counts, first_source, first_target, _ = data.summary()
    assert counts.endswith(
        "2 pairs kept; dropped: 1 also in validation data, 2 empty, "
        "1 over the length ratio (data.max_ratio=2), 1 too long (data.max_length=20), "
        "1 too long (data.max_words=4), 1 too short (data.min_length=2)"
    )
    assert (first_source, first_target) == ("  first de: Katze", "  first en: kitten")


def test_held_out_sources_reach_neither_training_nor_the_tokenizer(tmp_path):
    pairs = NUMBERED + [(source, target + "!") for source, target in NUMBERED]
    lessons = []
    data = prepare(prefix(tmp_path, pairs), tokenizer=byte_recipe(lessons))
    held_out = {pair.source for pair in data.valid[0]}
    assert len(held_out) == len(data.valid[0]) == 40
    assert texts(data.stores[0]) == lessons[0] == [pair for pair in pairs if pair[0] not in held_out]
    assert held_out < {pair.source for pair in prepare(prefix(tmp_path, pairs[::-1] * 2)).valid[0]}
    assert len(prepare(prefix(tmp_path, pairs), holdout=7).valid[0]) == 7


def test_a_corpus_of_sources_beside_a_parallel_one(tmp_path):
    write(tmp_path / "mono.de", "".join(f"{source}\n" for source, _ in NUMBERED))
    data = prepare([str(tmp_path / "mono"), prefix(tmp_path, NUMBERED)])
    assert data.stores[0].target is None
    assert texts(data.stores[0]) == [(source, None) for source, _ in texts(data.stores[1])]
    assert all(pair.target for pair in data.valid[0])


@pytest.mark.parametrize(
    ("pairs", "has_valid", "cause"),
    [
        ([], False, "it is empty"),
        ([("a", "")], False, "1 empty"),
        ([("a", "b")], False, "Give --valid"),
        ([("Katze", "cat")], True, "1 also in validation"),
        ([("a" * 300, "b")], True, "1 too long"),
    ],
)
def test_no_usable_pair_is_an_error(tmp_path, valid, cache, pairs, has_valid, cause):
    with pytest.raises(PayoffError, match=cause):
        prepare(prefix(tmp_path, pairs), valid if has_valid else ())
    assert not [path for path in cache.rglob("*") if path.is_file() and path.suffix != ".lock"]


def test_the_fingerprint_follows_content_not_format_or_place(tmp_path):
    results = set()
    for form, writer in WRITERS.items():
        (tmp_path / form).mkdir()
        data = prepare(writer(tmp_path / form, PAIRS))
        results.add((data.fingerprint, data.tokenizer.fingerprint, data.stores[0].source.values.tobytes()))
    assert len(results) == 1
    others = [
        prepare(prefix(tmp_path, PAIRS + [("a", "b")])),
        prepare(prefix(tmp_path, PAIRS), max_length=100),
        prepare(prefix(tmp_path, PAIRS), tokenizer=ByteTokenizer()),
    ]
    assert len({data.fingerprint, *(other.fingerprint for other in others)}) == 4


@pytest.mark.parametrize("largest_hashed", [0, 1 << 20])
def test_the_cache_is_reused_until_files_or_tokenizer_change(tmp_path, monkeypatch, largest_hashed):
    monkeypatch.setattr("payoff.data.cache._LARGEST_HASHED_FILE", largest_hashed)
    name, lessons = prefix(tmp_path, NUMBERED), []
    first = prepare(name, tokenizer=byte_recipe(lessons))
    with monkeypatch.context() as patch:
        patch.setattr("payoff.data.prepare.open_corpus", None)
        again = prepare(name, tokenizer=byte_recipe(lessons))
    assert (len(lessons), again.fingerprint, again.summary()) == (1, first.fingerprint, first.summary())
    prepare(name, tokenizer=byte_recipe(lessons, key="other"))
    prepare(prefix(tmp_path, NUMBERED[1:]), tokenizer=byte_recipe(lessons))
    assert len(lessons) == 3


def test_any_truncated_cache_file_is_rebuilt(tmp_path, cache):
    name = prefix(tmp_path, NUMBERED)
    data = prepare(name)
    expected = data.fingerprint, texts(data.stores[0]), data.stores[0].target.tolist()
    for path in [path for path in cache.glob("prepared/*/**/*") if path.is_file()]:
        del data  # Windows can't change a mapped file
        path.write_bytes(path.read_bytes()[:-2])
        data = prepare(name)
        assert (data.fingerprint, texts(data.stores[0]), data.stores[0].target.tolist()) == expected


def test_concurrent_runs_build_once(tmp_path):
    name, lessons = prefix(tmp_path, NUMBERED), []
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: prepare(name, tokenizer=byte_recipe(lessons)), range(3)))
    assert len(lessons) == len({run.fingerprint for run in runs}) == 1


def test_a_run_that_died_while_writing_leaves_nothing_that_is_reused(tmp_path, cache):
    name = prefix(tmp_path, NUMBERED)
    script = (
        "import os, sys; from data.corpus_writers import *; from payoff.data import prepare_data, store;"
        "assert 'torch' not in sys.modules; store.StoreWriter.finish = lambda self: os._exit(9);"
        "prepare_data([sys.argv[1]], [], DE_EN, DataSettings(), byte_recipe())"
    )
    assert subprocess.run([sys.executable, "-c", script, name], cwd=Path(__file__).parents[1]).returncode == 9
    assert list(cache.rglob("source.values"))
    assert len(prepare(name).stores[0]) == 380


def test_an_unusable_cache_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PAYOFF_CACHE", write(tmp_path / "file", ""))
    with pytest.raises(PayoffError, match="PAYOFF_CACHE"):
        prepare(prefix(tmp_path, PAIRS))


def test_the_cache_is_private_and_can_be_listed_and_cleared_under_a_run(tmp_path, cache, command):
    name = prefix(tmp_path, NUMBERED)
    store = prepare(name).stores[0]
    held = [cache / "prepared", *(path for path in cache.glob("prepared/*/**/*") if path.is_file())]
    assert not any(path.stat().st_mode & 0o077 for path in held if path.name != "inventory.json")
    assert f"de-en: {name}" in command("cache").out
    assert "Deleted 1 prepared corpus" in command("cache", "--clear").out
    assert not list(cache.glob("prepared/*/")) and store.pairs([0])[0].source.startswith("Satz")


def test_an_entry_that_is_long_unused_is_removed(tmp_path, cache):
    prepare(prefix(tmp_path, NUMBERED))
    (old,) = cache.glob("prepared/*/")
    prepare(prefix(tmp_path, NUMBERED[1:]))
    os.utime(old, (0, 0))
    prepare(prefix(tmp_path, NUMBERED[2:]))
    assert not old.exists() and len(list(cache.glob("prepared/*/"))) == 2


def test_without_a_writable_home_data_is_prepared_and_kernels_compile(tmp_path, monkeypatch):
    monkeypatch.delenv("PAYOFF_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", write(tmp_path / "not a folder", ""))
    assert len(prepare(prefix(tmp_path, NUMBERED)).stores[0]) == 380
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    assert compiled()(lambda number: number + 1)(1) == 2


def test_seen_pairs_are_found_whatever_their_case_and_spacing_and_others_are_not():
    rng = random.Random(0)
    pairs = [Pair(f"Tür {rng.random()}.", f"Door {rng.random()}.") for _ in range(4000)]
    seen = SeenPairs.of(pairs[:2000])
    respelt = [Pair(unicodedata.normalize("NFD", own.source.upper()).replace(".", " ."), own.target) for own in pairs]
    assert seen.has_pairs(respelt).tolist() == [True] * 2000 + [False] * 2000
    retranslated = [own._replace(target="Gate") for own in pairs[:2000]]
    assert seen.has_sources(retranslated).all() and not seen.has_pairs(retranslated).any()
