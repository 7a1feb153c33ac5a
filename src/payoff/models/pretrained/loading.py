"""Opening a model of the transformers library, by its hub name or its folder. No code of the model's is run."""

import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import nn

from payoff.errors import PayoffError
from payoff.huggingface import import_transformers, quietly
from payoff.languages import Langs
from payoff.models.pretrained.families import frame_of, langs_of, set_languages
from payoff.models.pretrained.flat import FLAT_BODIES
from payoff.models.pretrained.model import DROPOUT_KEYS, Pretrained, body_of
from payoff.models.pretrained.settings import Architecture, PretrainedSettings
from payoff.models.storage import Blueprint, TrainedModel
from payoff.models.tree import Tree
from payoff.ragged import Ragged
from payoff.symbols import EOS, FIRST_ORDINARY
from payoff.text.library import LibraryTokenizer

log = logging.getLogger(__name__)

_LONGEST_SOURCE = 160
_UNRECORDED = (
    "auto_map",
    "quantization_config",
    "attn_implementation",
    "experts_implementation",
    "transformers_version",
)
_PROBES = "a house by the old road", "a man"
_BYTES_PROBE = "the house, дом, 房子"


def load_pretrained(name: str, asked_langs: str | None, prefix: str | None) -> TrainedModel:
    absent = "" if Path(name).exists() else f"There is no folder {name}. "
    transformers = import_transformers(f"{absent}A Hugging Face model")
    with quietly(f"{absent}Can't load {name} as a Hugging Face model"):
        if "auto_map" in (values := transformers.PreTrainedConfig.get_config_dict(name)[0]) and (
            values.get("model_type") not in transformers.CONFIG_MAPPING
        ):
            raise PayoffError(f"{name} needs code of its own to run, and payoff never runs a model's code.")
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if type(config) not in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING or not config.is_encoder_decoder:
            raise PayoffError(
                f"{name} is a {config.model_type} model, and payoff takes encoder-decoder models of text."
            )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        langs = langs_of(name, tokenizer, asked_langs)
        prefix = set_languages(name, tokenizer, config, langs, prefix)
        library, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager", trust_remote_code=False, output_loading_info=True
        )
    if report["missing_keys"]:
        raise PayoffError(f"{name} lacks some of its weights, such as {min(report['missing_keys'])}.")
    _tie_as_configured(name, library, values)
    if prefix or getattr(tokenizer, "tgt_lang", None):
        tags = f"the prefix {prefix!r}" if prefix else f"the tags {tokenizer.src_lang} and {tokenizer.tgt_lang}"
        log.info("%s translates %s with %s", name, langs, tags)

    with quietly(f"payoff can't run {name}, a {config.model_type} model"):
        return _adopted(name, library.eval(), tokenizer, langs, prefix)


def _tie_as_configured(name: str, library: Any, written_config: dict[str, Any]) -> None:
    """Some OPUS-MT files hold an untrained output layer, which the library prefers to the tied one."""
    # The library calls every T5 tied, and lets the checkpoint decide.
    if "t5" not in library.config.model_type and written_config.get("tie_word_embeddings", True):
        before = len(list(library.parameters()))
        library.tie_weights()
        if len(list(library.parameters())) < before:
            log.warning("%s holds weights that its configuration ties to its embeddings. They are ignored.", name)


def _adopted(name: str, library: Any, tokenizer: Any, langs: Langs, prefix: str | None) -> TrainedModel:
    config, architecture = library.config, _architecture(name, library, tokenizer, prefix)
    sizes = (
        library.get_input_embeddings().num_embeddings,
        library.get_submodule(architecture.head).out_features,
    )
    own_tokenizer = LibraryTokenizer.of(tokenizer, sizes)
    dropout = next((architecture.config[key] for key in DROPOUT_KEYS if key in architecture.config), 0.0)
    settings = PretrainedSettings(prefix=prefix, dropout=dropout, library=architecture)
    # The length limit, three times the source's, must fit a table of positions.
    longest = min(
        _LONGEST_SOURCE * settings.tokens_a_subword,
        (getattr(config, "max_position_embeddings", None) or 10**6) // 3 - 5,
    )
    blueprint = Blueprint(settings, own_tokenizer, langs, longest)
    model = blueprint.build().eval()
    assert isinstance(model, Pretrained)
    model.library.load_state_dict(library.state_dict())
    for driver in _drivers(config.model_type):
        architecture.driver = driver
        model.body = body_of(model.library, architecture, dropout)
        with suppress(*(() if driver == "uncached" else (Exception,))):
            if _agrees(model, library, own_tokenizer):
                return TrainedModel(blueprint, model)
    raise PayoffError(
        f"payoff can't reproduce the scores of {name}: its decoder or its output layer is of an unusual kind."
    )


def _drivers(model_type: str) -> Iterator[Literal["flat", "cached", "uncached"]]:
    """The fastest first."""
    if model_type in FLAT_BODIES:
        yield "flat"
    yield from ("cached", "uncached")


def _architecture(name: str, library: Any, tokenizer: Any, prefix: str | None) -> Architecture:
    first_names: dict[int, str] = {}
    ties = {
        key: first
        for key, parameter in library.named_parameters(remove_duplicate=False)
        if (first := first_names.setdefault(id(parameter), key)) != key
    }
    linear = {module: key for key, module in library.named_modules() if isinstance(module, nn.Linear)}
    config = json.loads(library.config.to_json_string(use_diff=False))
    ends = np.ravel(
        [tokenizer.eos_token_id if tokenizer.eos_token_id is not None else library.generation_config.eos_token_id]
    )
    if ends[0] is None:
        raise PayoffError(f"{name} has no end-of-sentence token.")
    return Architecture(
        config=_recorded(config),
        ties=ties,
        head=linear.get(library.get_output_embeddings()) or list(linear.values())[-1],
        driver="uncached",
        frame=frame_of(name, tokenizer, library, prefix),
        end=int(ends[0]),
        pad=tokenizer.pad_token_id,
        reads_bytes=len(tokenizer(_BYTES_PROBE, add_special_tokens=False).input_ids) == len(_BYTES_PROBE.encode()),
    )


def _recorded(config: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _recorded(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not key.startswith("_") and key not in _UNRECORDED
    }


@torch.no_grad()
def _agrees(model: Pretrained, library: Any, tokenizer: LibraryTokenizer) -> bool:
    """Whether scoring and searching give the library's logits. Models differ in more ways than their types tell."""
    frame, source, target = model.frame, tokenizer.encode_source(_PROBES), tokenizer.encode_target(_PROBES)[0]
    expected = library(
        input_ids=torch.tensor([frame.around(token - FIRST_ORDINARY for token in source[1])]),
        decoder_input_ids=torch.tensor([[*frame.prompt, *(token - FIRST_ORDINARY for token in target)]]),
        use_cache=False,
    ).logits[0, len(frame.prompt) - 1 :]
    memory = model.encode(Ragged.of(source).ending_with(EOS))
    scored = model.decode(memory, Tree.build(Ragged.of([[*target, EOS]]), np.ones(1, int), 2, model.device))
    state, steps = model.start(memory, 1), []
    for step, token in enumerate([EOS, *target]):
        state.reorder(torch.tensor([0 if step else 1]))
        steps.append(state.step(torch.tensor([token])))
    found = model.output.projection().logits(torch.cat([scored, *steps]))[:, FIRST_ORDINARY:]
    usable = found[0] > -1e8
    return bool((found - expected.repeat(2, 1))[:, usable].abs().max() <= 1e-3 * expected[:, usable].std())
