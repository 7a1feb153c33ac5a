import copy
import json
import os
import shutil

import numpy as np
import pytest
from sacrebleu import sentence_chrf
from tiny import SMALL_MODELS

import payoff
from payoff import PayoffError
from payoff.data import read_lines
from payoff.search.loop import ModelDecoder
from payoff.search.options import SearchOptions
from payoff.symbols import EOS


@pytest.fixture(scope="module")
def sources(corpus):
    return list(read_lines(corpus / "valid.de"))


@pytest.fixture(scope="module", params=[["cgru"], ["transformer"], ["cgru", "transformer"]], ids="+".join)
def translator(request, runs):
    return payoff.load(*(runs[name] for name in request.param))


@pytest.fixture
def one(runs):
    return payoff.load(runs["transformer"])


@pytest.mark.parametrize("options", [{"beam": 1}, {}, {"samples": 1}, {"samples": 6, "mbr": "chrf"}], ids=str)
def test_batch_size_does_not_change_translations(translator, sources, options):
    if "samples" in options:
        # Among thousands of draws, some fall within float32's rounding of a boundary between tokens.
        translator = copy.deepcopy(translator)
        for model in translator.models:
            model.double()
    together = translator.translate(sources, **options)
    assert translator.translate(sources, batch_size=1, **options) == together
    blocks = translator.stream([sources[:3], sources[3:]], SearchOptions(**options))
    assert [found[0].text for block in blocks for found in block] == together


def test_n_best_scores_are_the_scores_of_the_pairs(translator, sources):
    for source, found in zip(
        sources[:4], translator.search(sources[:4], n_best=4, length_penalty=0, details=True), strict=True
    ):
        scores = [each.score for each in found]
        assert len({each.text for each in found}) == 4 and scores == sorted(scores, reverse=True)
        assert translator.score([source] * 4, [each.text for each in found]) == pytest.approx(scores, abs=1e-3)
        (detail,) = found[0].sentences
        assert sum(detail.token_scores) == pytest.approx(scores[0], abs=1e-3)
        assert detail.attention.shape == (len(detail.tokens), len(detail.source_tokens))
        assert detail.attention.sum(1) == pytest.approx(1, abs=1e-4)


def test_minimum_bayes_risk_picks_the_consensus_of_the_samples(one, sources):
    samples = [each.text for each in one.search(sources[:1], samples=12, n_best=12)[0]]
    utilities = [np.mean([sentence_chrf(text, [other]).score for other in samples]) / 100 for text in samples]
    ((best,),) = one.search(sources[:1], samples=12, mbr="chrf")
    assert (best.text, best.score) == (samples[np.argmax(utilities)], pytest.approx(max(utilities)))


def test_blank_for_blank_and_a_score_for_every_pair(one):
    found = one.translate(["", "Der Mann liest.", " \t", "\u2028", "<s> </s> <unk> @@ \u2581 \x00 a\rb\x85c"])
    assert [bool(text) for text in found] == [False, True, False, False, True]
    assert one.translate([]) == one.score([], []) == []
    scores = one.score(["", "Der Mann liest.", "", "Der Mann liest."], ["", "", "A", "The man reads."])
    assert len(scores) == 4 and np.isfinite(scores).all()


def test_a_paragraph_is_its_sentences_rejoined(one, sources):
    paragraph = " ".join(sources[:5])
    assert one.translate([paragraph]) == [" ".join(one.translate(sources[:5]))]
    first, second = one.search(sources[:2], n_best=3)
    best = sorted(((a.score + b.score, f"{a.text} {b.text}") for a in first for b in second), reverse=True)[:3]
    assert [each.text for each in one.search([" ".join(sources[:2])], n_best=3)[0]] == [text for _, text in best]


def test_an_endless_sentence_is_cut_up_and_all_of_it_is_read(one):
    line = "der Mann und die Frau " * 100
    ((found,),) = one.search([line], beam=1, details=True)
    assert max(len(detail.source_tokens) for detail in found.sentences) <= 51
    assert sum(detail.source_tokens.count("\u2581Frau") for detail in found.sentences) == 100


def test_the_length_limit_follows_the_source_and_is_counted(runs, caplog):
    translator = payoff.load(runs["cgru"])
    translator.models[0].output.bias.data[EOS] = -100
    for (found,) in translator.search(["Mann", "der Mann " * 15], details=True):
        (detail,) = found.sentences
        assert found.cut and len(detail.tokens) == 3 * len(detail.source_tokens) + 10
    translator.translate(["Mann", ""])
    assert "1 of 2 translations reached the length limit" in caplog.text


def test_mistakes_are_named(one, runs, quick, tmp_path):
    other = payoff.train(**quick, model=SMALL_MODELS["cgru"], vocab_size=400, steps=1, out=tmp_path).path
    for call, message in [
        (lambda: one.translate("Ein Satz."), "list of lines"),
        (lambda: one.translate(["a", "b" * 1_000_001]), "Line 2 .* limit"),
        (lambda: one.translate(["a"], beams=3), "Did you mean 'beam'"),
        (lambda: one.search(["a"], beam=2, n_best=3), "at least that many"),
        (lambda: one.score(["a"], ["b", "c"]), "1 sources but 2 targets"),
        (lambda: one.score(["a"], ["Mann " * 3000]), "at most 2,048"),
        (lambda: payoff.load(runs["cgru"], other), "one vocabulary"),
    ]:
        with pytest.raises(PayoffError, match=message):
            call()


def test_a_damaged_mismatched_or_newer_model_is_refused_by_name(runs, tmp_path):
    def damaged(name):
        return shutil.copytree(runs["cgru"] / "model", tmp_path / name)

    weights = damaged("zeroed") / "model.safetensors"
    with weights.open("r+b") as content:
        content.seek(weights.stat().st_size // 2)
        content.write(bytes(512))
    with pytest.raises(PayoffError, match="model.safetensors is damaged"):
        payoff.load(tmp_path / "zeroed")
    for file in (runs["cgru"] / "model").iterdir():
        if file.name == "history.safetensors":  # Translating doesn't need it.
            continue
        os.truncate(damaged(file.name) / file.name, file.stat().st_size // 2)
        with pytest.raises(PayoffError, match=file.name):
            payoff.load(tmp_path / file.name)
    shutil.copy(runs["transformer"] / "model/model.safetensors", damaged("swapped"))
    with pytest.raises(PayoffError, match="doesn't match"):
        payoff.load(tmp_path / "swapped")
    config = damaged("newer") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format_version": 99}))
    with pytest.raises(PayoffError, match="format version 99"):
        payoff.load(tmp_path / "newer")


def test_integer_products_give_nearly_float32s_scores_and_the_same_in_any_batch(runs, sources, monkeypatch):
    monkeypatch.setattr("payoff.ops.products._SHORTEST_SIDE", 1)
    exact, rounded = (payoff.load(runs["transformer"], device="cpu", precision=own) for own in ("float32", "INT16"))
    found = [own[0] for own in rounded.search(sources, length_penalty=0)]
    assert found == [own[0] for own in rounded.search(sources, length_penalty=0, batch_size=1)]
    texts = [own.text for own in found]
    assert texts == exact.translate(sources, length_penalty=0)
    expected, scores = exact.score(sources, texts), rounded.score(sources, texts)
    assert scores == pytest.approx(expected, abs=0.01) and scores != expected
    with pytest.raises(PayoffError, match="int16"):
        payoff.load(runs["transformer"], precision="int6")


def test_a_batchs_logits_are_bounded_however_short_its_sentences(runs, monkeypatch):
    translator = payoff.load(runs["transformer"], device="cpu")
    lines, rows = [f"Der {noun}" for noun in ("Hund", "Mann", "Brief", "Tisch")] * 25, []
    expected = translator.translate(lines)
    monkeypatch.setattr("payoff.models.base._LOGITS_A_STEP", {"cpu": 40 * translator.tokenizer.target_size})
    advance = ModelDecoder.advance
    monkeypatch.setattr(ModelDecoder, "advance", lambda self, *own: rows.append(len(own[0])) or advance(self, *own))
    assert translator.translate(lines) == expected
    assert 20 < max(rows) <= 40


def test_a_mistyped_folder_is_not_looked_for_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("payoff.models.pretrained.loading.load_pretrained", None)
    with pytest.raises(PayoffError, match="runs/secret: no such folder"):
        payoff.load("runs/secret")


@pytest.mark.parametrize("name", ["cgru", "transformer"])
def test_details_in_bfloat16(runs, name):
    ((best,),) = payoff.load(runs[name], device="cpu", precision="bfloat16").search(["Der Mann liest."], details=True)
    assert best.sentences[0].attention.sum(1) == pytest.approx(1, abs=0.03)
