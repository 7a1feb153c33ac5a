import os
import runpy
import shutil
import subprocess
import sys

import pytest
import sacrebleu
import transformers
from families import BUILDERS, ENGLISH, GERMAN
from tiny import SMALL_MODELS

import payoff
from payoff import PayoffError
from payoff.data import clean_space
from payoff.models.storage import WEIGHTS, Decoding, TrainedModel

TARGETS = ["huggingface", "ctranslate2"]


def exported_translate(folder):
    return runpy.run_path(str(folder / "translate.py"))["translate"]


def agreement(model, exported, sentences):
    """Of the sentences whose translation the length limit didn't end, since each runtime has its own limit."""
    expected = [found[0] for found in payoff.load(model).search(sentences, beam=1, split=False)]
    return sum(
        text == clean_space(own.text) or (own.cut and text.startswith(clean_space(own.text)))
        for text, own in zip(map(clean_space, exported), expected, strict=True)
    )


@pytest.mark.parametrize("target", TARGETS)
def test_our_transformer_translates_the_same_without_payoff(target, runs, tmp_path, command):
    assert command("export", runs["transformer"], "--to", target, "--out", tmp_path / "out").status == 0
    (tmp_path / "payoff.py").write_text("raise ImportError")
    translated = subprocess.run(
        [sys.executable, tmp_path / "out/translate.py", "1"],
        input="".join(f"{line}\n" for line in ["", *GERMAN[:100]]),
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    blank, *lines = translated.stdout.splitlines()
    assert not blank and agreement(runs["transformer"], lines, GERMAN[:100]) >= 99


def test_the_exported_tokenizer_is_ours(runs, tmp_path):
    exported = transformers.AutoTokenizer.from_pretrained(
        payoff.export(runs["transformer"], "huggingface", tmp_path / "out")
    )
    lines = [*GERMAN, *ENGLISH, "Łódź 東京 🙂", "<s> </s> <0x41> @@ aaaa ,,, ."]
    rows = exported(lines).input_ids
    assert [row[:-1] for row in rows] == payoff.load(runs["transformer"]).tokenizer.encode_source(lines)
    assert exported.batch_decode(rows, skip_special_tokens=True) == lines


@pytest.mark.parametrize(
    ("settings", "refusal"),
    [
        ({"model": SMALL_MODELS["transformer"] | {"tied_embeddings": False}}, None),
        ({"tokenizer": {"joint": False}}, "a vocabulary for each language"),
        ({"tokenizer": "segmented"}, "the segmented tokenizer"),
    ],
)
def test_other_vocabularies_export_or_are_refused_with_the_reason(settings, refusal, quick, tmp_path):
    settings = {"model": SMALL_MODELS["transformer"], "training": {"valid_steps": 60, "learning_rate": 1e-2}} | settings
    run = payoff.train(**quick, **settings, steps=60, batch_tokens=400, out=tmp_path / "run").path
    if refusal:
        with pytest.raises(PayoffError, match=refusal):
            payoff.export(run, "huggingface", tmp_path / "huggingface")
        assert [path.name for path in tmp_path.iterdir()] == ["run"]
    for target in TARGETS[bool(refusal) :]:
        translate = exported_translate(payoff.export(run, target, tmp_path / target))
        assert agreement(run, translate(GERMAN[:20], 1), GERMAN[:20]) == 20


@pytest.mark.parametrize("name", [name for name in BUILDERS if name != "t5gemma"])
def test_a_tuned_model_of_each_family_translates_the_same(name, family, quick, tmp_path):
    valid = tmp_path / "valid.tsv"
    valid.write_text(f"de\ten\n{GERMAN[0]}\t{ENGLISH[0]}\n", "utf-8")
    settings = quick | {"valid": valid, "model": {"name": family(name), "dropout": 0}, "select_by": "perplexity"}
    run = payoff.train(**settings, steps=2, batch_tokens=200, training={"valid_steps": 2}, out=tmp_path / "run").path
    for target in TARGETS:
        translate = exported_translate(payoff.export(run, target, tmp_path / target))
        translations = translate(GERMAN[:100], 1)
        assert agreement(run, translations, GERMAN[:100]) >= 99 and len(set(translations)) > 3, target


def test_int8_is_smaller_and_still_translates(runs, tmp_path):
    whole, small = (
        payoff.export(runs["transformer"], "ctranslate2", tmp_path / own, own) for own in ("float32", "int8")
    )
    assert (small / "model.bin").stat().st_size < (whole / "model.bin").stat().st_size
    exact, rounded = (exported_translate(folder)(GERMAN[:100], 1) for folder in (whole, small))
    assert sacrebleu.corpus_chrf(rounded, [exact]).score > 60


@pytest.mark.parametrize("target", TARGETS)
def test_what_a_target_cannot_represent_is_refused(target, runs, tmp_path):
    with pytest.raises(PayoffError, match="conditional GRU"):
        payoff.export(runs["cgru"], target, tmp_path / "out")
    raw = shutil.copytree(runs["transformer"] / "model", tmp_path / "raw")
    trained = TrainedModel.load(raw)
    trained.decoding = Decoding("logit_sum")
    trained.save_weights(raw / WEIGHTS)
    with pytest.raises(PayoffError, match="raw scores"):
        payoff.export(raw, target, tmp_path / "out")
    with pytest.raises(PayoffError, match="exists already"):
        payoff.export(runs["transformer"], target, raw)
    assert not (tmp_path / "out").exists()


def test_a_conversion_that_changes_the_scores_is_refused(family, tmp_path):
    folder = shutil.copytree(family("marian"), tmp_path / "marian")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    model.get_input_embeddings().weight.data[-1].normal_(std=3)  # CTranslate2 takes Marian's start to be zeros.
    model.save_pretrained(folder)
    with pytest.raises(PayoffError, match="other scores"):
        payoff.export(folder, "ctranslate2", tmp_path / "out")
