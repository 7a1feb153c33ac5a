import json
import shutil
import sys

import pytest
from families import BUILDERS, ENGLISH
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB

import payoff
from payoff import PayoffError
from payoff.languages import pick_language
from payoff.models.origins import load_model
from payoff.symbols import EOS, FIRST_ORDINARY


@pytest.mark.parametrize(
    ("code", "expected"),
    {
        "de": "deu_Latn", "DE": "deu_Latn", "ger": "deu_Latn", "pt_BR": "por_Latn", "zh": "zho_Hans",
        "zh-TW": "zho_Hant", "zh_Hant": "zho_Hant", "ar": "arb_Arab", "fa": "pes_Arab", "no": "nob_Latn",
        "sw": "swh_Latn", "ace_Arab": "ace_Arab", "tl": "tgl_Latn", "sr": "srp_Cyrl",
    }.items(),
)  # fmt: skip
def test_a_language_is_found_under_the_models_name_for_it(code, expected):
    assert pick_language(code, NLLB, "NLLB") == expected


def test_every_language_is_found_under_its_own_name():
    assert [pick_language(code, NLLB, "NLLB") for code in NLLB] == list(NLLB)


@pytest.mark.parametrize(
    ("name", "langs", "message"),
    [
        ("nllb", "german-en", r"doesn't have the language 'german'.* are: deu_Latn \(German\)"),
        ("nllb", "de-sr_Latn", "srp_Cyrl"),
        ("m2m100", "de-eo", r"doesn't have the language 'eo'"),
        ("mbart", "de-sv", "doesn't have the language 'sv'"),
        ("madlad", "de-fr", r"'fr'.*de \(German\)"),
        ("marian", "en-de", "translates de-en, not en-de"),
        ("marian-multilingual", "de-es", r"'es'.*eng \(English\)"),
        ("marian-multilingual", None, "--langs"),
        ("nllb", None, "--langs"),
    ],
)
def test_an_unsupported_language_is_refused_with_the_near_ones(name, langs, message, family):
    with pytest.raises(PayoffError, match=message):
        payoff.load(family(name), langs=langs)


def test_t5_takes_the_pairs_that_it_was_taught_or_a_prefix(family, tmp_path, quick):
    folder = shutil.copytree(family("umt5"), tmp_path / "t5")
    tasks = {"task_specific_params": {"translation_en_to_de": {"prefix": "to German: "}}}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | tasks))
    assert payoff.load(folder, langs="en-de").models[0].settings.prefix == "to German: "
    with pytest.raises(PayoffError, match="translates en-de, not de-en.*model.prefix"):
        payoff.load(folder, langs="de-en")
    run = payoff.train(**quick, model={"name": folder, "prefix": "to English: "}, steps=1, out=tmp_path / "run")
    assert run.load().models[0].settings.prefix == "to English: "


def test_the_commands_take_a_model_as_it_came(family, command, corpus, tmp_path, monkeypatch):
    translated = command("translate", family("nllb"), "--langs", "de-en", stdin="Der Hund.\n\n")
    assert translated.out.splitlines() == [*payoff.load(family("nllb"), langs="de-en").translate(["Der Hund."]), ""]

    trained = load_model(family("marian"))
    monkeypatch.setattr("payoff.models.pretrained.loading.load_pretrained", lambda name, langs, prefix: trained)
    assert command("score", "someone/model", "--corpus", corpus / "valid", "-o", tmp_path / "scores").status == 0
    assert len((tmp_path / "scores").read_text().splitlines()) == 20


def test_marians_targets_get_the_target_tokenizer(family):
    tokenizer = payoff.load(family("marian")).tokenizer
    assert tokenizer.encode_target(ENGLISH[:5]) != tokenizer.encode_source(ENGLISH[:5])
    assert tokenizer.segment_target(ENGLISH[:1]) == [
        " ".join(tokenizer.library.spm_target.encode(ENGLISH[0], out_type=str))
    ]
    assert tokenizer.decode(tokenizer.encode_target(ENGLISH[:5])) == ENGLISH[:5]


@pytest.mark.parametrize("name", BUILDERS)
def test_tags_in_text_are_text_and_tags_in_output_leave_no_trace(name, family):
    tokenizer = payoff.load(family(name), langs="de-en").tokenizer
    tags = [">>fra<<", "<2de>", "</s>", "<pad>", "fra_Latn", "fr_XX", "__fr__"]
    for codec in (tokenizer.source, tokenizer.target):
        for tag, row in zip(tags, codec.encode([f"{tag} a {tag}" for tag in tags]), strict=True):
            assert tag not in [codec.pieces[token] for token in row] and min(row) >= FIRST_ORDINARY
    (text,) = tokenizer.decode([list(range(tokenizer.target_size))])
    assert not any(tag in text for tag in [*tags, "<unk>", "\u2581"])
    assert tokenizer.decode([[], [EOS]]) == ["", ""]


def test_a_models_own_code_is_never_run(family, tmp_path):
    folder = shutil.copytree(family("marian"), tmp_path / "custom")
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "custom.Config", "AutoModelForSeq2SeqLM": "custom.Model"}
    (folder / "config.json").write_text(json.dumps(config))
    assert payoff.load(folder).translate(["Der Hund."], beam=1) == payoff.load(family("marian")).translate(
        ["Der Hund."], beam=1
    )
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "custom"}))
    with pytest.raises(PayoffError, match="never runs"):
        payoff.load(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "config.json").write_text('{"model_type": "gpt2"}'), "encoder-decoder"),
        (lambda folder: (folder / "config.json").write_text("{"), "Can't load"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "Can't load"),
        (lambda folder: (folder / "model.safetensors").unlink(), "Can't load"),
    ],
)
def test_a_wrong_or_damaged_folder_gets_a_message(damage, message, family, tmp_path):
    damage(folder := shutil.copytree(family("marian"), tmp_path / "model"))
    with pytest.raises(PayoffError, match=message):
        payoff.load(folder)


def test_without_transformers_the_message_gives_the_install_command(family, monkeypatch):
    folder = family("marian")
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(PayoffError, match="pip install transformers"):
        payoff.load(folder)
