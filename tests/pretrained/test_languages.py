import json
import shutil
import sys

import numpy as np
import pytest
import torch
import transformers
from families import BUILDERS, ENGLISH, GERMAN, T5_SIZES, USAGE, Library
from safetensors.torch import load_file, save_file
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


@pytest.mark.parametrize(
    ("code", "known", "expected"),
    [
        ("pt_BR", "pt pt_br pt_BR pt_PT", "pt_BR"),
        ("pt-br", "pt pt_BR pt_br pt_PT", "pt_BR"),
        ("pt", "pt_BR pt pt_PT", "pt"),
        ("pt_BR", "por pob spa", "pob"),
        ("pt_PT", "por pob spa", "por"),
        ("pt", "pob por", "por"),
        ("zh_Hans", "cmn cmn_Hans cmn_Hant", "cmn_Hans"),
        ("zh_TW", "cmn cmn_Hans cmn_Hant", "cmn_Hant"),
        ("zh_CN", "zh zh_cn zh_CN zh_TW", "zh_CN"),
        ("hr", "sh sl", "sh"),
        ("hr", "hbs hrv", "hrv"),
    ],
)
def test_the_closest_tag_is_taken(code, known, expected):
    assert pick_language(code, known.split(), "It") == expected


def changed_copy(folder, to, file, **changes):
    path = shutil.copytree(folder, to) / file
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return to


def test_the_log_names_the_tag_and_a_macrolanguage_serves_its_members(family, command, tmp_path):
    assert "'>>nld<< '" in command("translate", family("marian-multilingual"), "--langs", "de-nl").err
    assert "deu_Latn and nob_Latn" in command("translate", family("nllb"), "--langs", "de-no").err
    folder = changed_copy(family("marian"), tmp_path / "sh-en", "tokenizer_config.json", source_lang="sh")
    assert payoff.load(folder, langs="hr-en").langs == ("hr", "en")


def test_nllbs_legacy_tokenizer_still_starts_the_decoder_with_the_end_token(family, tmp_path):
    folder = changed_copy(family("nllb"), tmp_path / "legacy", "tokenizer_config.json", legacy_behaviour=True)
    library = Library(folder, *USAGE["nllb"])
    assert library.tokenizer.legacy_behaviour
    (score,) = payoff.load(folder, langs="de-en").score(GERMAN[:1], ENGLISH[:1])
    assert score == pytest.approx(library.log_prob(GERMAN[0], ENGLISH[0]).item(), abs=1e-3)


def test_a_stray_output_layer_gives_way_to_the_tied_one(family, tmp_path):
    folder = shutil.copytree(family("marian"), tmp_path / "stray")
    weights = load_file(folder / "model.safetensors")
    weights["lm_head.weight"] = torch.randn_like(weights["model.shared.weight"])
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    found, expected = (payoff.load(own).score(GERMAN[:3], ENGLISH[:3]) for own in (folder, family("marian")))
    assert found == expected


def test_limits_of_length_suit_a_model_that_reads_bytes(tmp_path):
    transformers.ByT5Tokenizer().save_pretrained(tmp_path / "byt5")
    config = transformers.T5Config(vocab_size=384, **T5_SIZES)
    transformers.T5ForConditionalGeneration(config).save_pretrained(tmp_path / "byt5")
    russian = (
        "Вчера вечером наши соседи долго обсуждали, стоит ли им переезжать в другой город, пока дети учатся в школе."
    )
    english = (
        "Last night our neighbours talked at length about moving to another town while the children are at school."
    )
    translator = payoff.load(tmp_path / "byt5", langs="ru-en")
    assert len(russian.encode()) > 160 and translator._sentences(russian, 1, split=True) == [russian]
    assert translator.models[0].length_limits(np.array(len("Hello"))) > len("สวัสดีตอนเช้าครับ".encode())
    (tmp_path / "pairs.tsv").write_text(f"ru\ten\n{russian} {russian}\t{english}\n", "utf-8")
    (tmp_path / "valid.tsv").write_text("ru\ten\nДа.\tYes.\n", "utf-8")
    data = {"langs": "ru-en", "train": tmp_path / "pairs.tsv", "valid": tmp_path / "valid.tsv"}
    assert payoff.train(**data, model=tmp_path / "byt5", steps=1, out=tmp_path / "run").metrics[-1]["source_sentences"]
