"""How each family of models is told which languages to translate."""

import re
from typing import Any

from payoff.errors import PayoffError
from payoff.languages import Langs, covers, english_name, pick_language, same_language
from payoff.models.pretrained.settings import Frame

_TAG_PATTERNS = (r"[a-z]{3}_[A-Z][a-z]{3}", r"[a-z]{2}_[A-Z]{2}", r"__([a-z]{2,3})__")  # NLLB, mBART, M2M100
_PROBE = "a"
# OPUS-MT names a group of languages by its ISO 639-5 code.
_GROUP = re.compile(r"mul|gmw|gmq|gem|roa|itc|ine|sla|zle|zls|zlw|bat|cel|fiu|urj|trk|tut|sem|afa|dra|inc|iir|ira|sit")


def langs_of(name: str, tokenizer: Any, asked: str | None) -> Langs:
    """The model's own, if it has just one pair."""
    if asked:
        return Langs.parse(asked)
    own = [getattr(tokenizer, f"{side}_lang", None) for side in ("source", "target")]
    if not all(map(_is_one_language, own)) or _marian_tags(tokenizer):
        raise PayoffError(f"Name the languages for {name} with --langs, such as --langs en-de.")
    return Langs(*map(str, own))


def set_languages(name: str, tokenizer: Any, config: Any, langs: Langs, prefix: str | None) -> str | None:
    """Sets the tokenizer's language tags. Returns the text to put before each source, which `prefix` overrides."""
    if hasattr(tokenizer, "src_lang") and (codes := _tag_codes(tokenizer)):
        tokenizer.src_lang, tokenizer.tgt_lang = (pick_language(code, codes, name) for code in langs)
        return prefix
    if prefix is not None:
        return prefix
    if hasattr(tokenizer, "source_lang"):
        return _marian_prefix(name, tokenizer, langs)
    if codes := _matching(r"<2([\w-]+)>", tokenizer.get_vocab()):
        return f"<2{pick_language(langs.target, codes, name)}> "
    tasks = getattr(config, "task_specific_params", None) or {}
    prefixes = {
        Langs(*match.groups()): task["prefix"]
        for key, task in tasks.items()
        if (match := re.fullmatch(r"translation_(\w+)_to_(\w+)", key)) and task.get("prefix")
    }
    for known, text in prefixes.items():
        if all(map(same_language, known, langs)):
            return text
    if prefixes:
        raise PayoffError(
            f"{name} translates {', '.join(map(str, prefixes))}, not {langs}. To teach it another pair, give "
            f"--set 'model.prefix=\"{_instruction(langs)}\"'."
        )
    return _instruction(langs) if "t5" in config.model_type else None


def _instruction(langs: Langs) -> str:
    return f"translate {english_name(langs.source)} to {english_name(langs.target)}: "


def _matching(pattern: str, tokens: Any) -> list[str]:
    matches = map(re.compile(pattern).fullmatch, tokens)
    return sorted(match[match.lastindex or 0] for match in matches if match)


def _tag_codes(tokenizer: Any) -> list[str]:
    if hasattr(tokenizer, "lang_code_to_token"):
        return list(tokenizer.lang_code_to_token)
    tokens = {*tokenizer.all_special_tokens, *tokenizer.get_added_vocab()}
    return [code for pattern in _TAG_PATTERNS for code in _matching(pattern, tokens)]


def _marian_tags(tokenizer: Any) -> list[str]:
    return _matching(r">>([\w-]+)<<", tokenizer.get_vocab())


def _is_one_language(code: str | None) -> bool:
    return bool(code and re.fullmatch("[a-z]{2,3}", code) and not _GROUP.fullmatch(code) and english_name(code) != code)


def _marian_prefix(name: str, tokenizer: Any, langs: Langs) -> str | None:
    tags = _marian_tags(tokenizer)
    sides = [(tokenizer.source_lang, langs.source)] + ([] if tags else [(tokenizer.target_lang, langs.target)])
    if any(_is_one_language(own) and not covers(own, asked) for own, asked in sides):
        raise PayoffError(f"{name} translates {tokenizer.source_lang}-{tokenizer.target_lang}, not {langs}.")
    return f">>{pick_language(langs.target, tags, name)}<< " if tags else None


def frame_of(name: str, tokenizer: Any, library: Any, prefix: str | None) -> Frame:
    """Read off what the tokenizer makes of a word, so that it is what the library's own training would see."""

    def around(whole: list[int], own: list[int]) -> tuple[list[int], list[int]]:
        starts = [start for start in range(len(whole)) if whole[start : start + len(own)] == own]
        if not own or not starts:
            raise PayoffError(f"The tokenizer of {name} joins the prefix '{prefix}' to the text. End it with a space.")
        return whole[: starts[-1]], whole[starts[-1] + len(own) :]

    source = tokenizer((prefix or "") + _PROBE).input_ids, tokenizer(_PROBE, add_special_tokens=False).input_ids
    target = (tokenizer(text_target=_PROBE, add_special_tokens=special).input_ids for special in (True, False))
    (before_source, after_source), (before_target, after_target) = around(*source), around(*target)
    # The first mBART ends a target with its tag, and starts the decoder with that alone. NLLB's legacy tokenizer puts
    # the tag there too, but its model reads the start token first, as ever.
    final_tag = after_target[1:]
    if final_tag and not getattr(tokenizer, "legacy_behaviour", False):
        prompt = final_tag[-1:]
    else:
        generation = library.generation_config
        starts = [
            generation.decoder_start_token_id,
            getattr(library.config, "decoder_start_token_id", None),
            generation.bos_token_id,
        ]
        start = next((token for token in starts if token is not None), None)
        if start is None:
            raise PayoffError(f"{name} has no decoder_start_token_id in its configuration.")
        prompt = [start, *(token for token in (*before_target, *final_tag) if token != start)]
    return Frame(before_source=before_source, after_source=after_source, prompt=prompt)
