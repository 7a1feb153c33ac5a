"""A folder for `ctranslate2.Translator`."""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import nn

from payoff.errors import PayoffError, missing_extra
from payoff.exporting.examples import write_example
from payoff.exporting.huggingface import write_huggingface
from payoff.huggingface import quietly
from payoff.models.pretrained.model import Pretrained
from payoff.models.storage import TrainedModel
from payoff.models.transformer import Attention, Transformer, sinusoids
from payoff.search.translator import MAX_SCORED_TOKENS, Translator
from payoff.symbols import BOS, EOS, FIRST_ORDINARY, PAD, UNK
from payoff.text.base import SPECIAL_PIECES
from payoff.text.library import LibraryTokenizer, write_files
from payoff.text.sentence_piece import SentencePieceTokenizer

try:
    import ctranslate2
except ImportError as error:
    raise missing_extra("Exporting to CTranslate2", "ctranslate2") from error

_NEVER = -1e4  # A bias that bans a token, and is finite in float16.
_PROBE = "a house by the old road"
_TOLERANCES = {"float32": 0.02, "float16": 0.05, "int8": 0.5}  # In log-probability a token.


def write_ctranslate2(trained: TrainedModel, folder: Path, precision: str) -> None:
    model, tokenizer = trained.model, trained.blueprint.tokenizer
    if isinstance(model, Pretrained) and isinstance(tokenizer, LibraryTokenizer):
        _convert(trained, model, tokenizer, folder, precision)
        return
    assert isinstance(model, Transformer)
    spec = _spec(model)
    spec.register_source_vocabulary(list(tokenizer.source.pieces))
    spec.register_target_vocabulary(list(tokenizer.target.pieces))
    spec.config.decoder_start_token, spec.config.add_source_eos = SPECIAL_PIECES[EOS], True
    spec.validate()
    spec.optimize(quantization=precision)
    spec.save(str(folder))
    write_files(tokenizer.files(), folder)
    if isinstance(tokenizer, SentencePieceTokenizer):
        source, target = ("joint", "joint") if tokenizer.joint else ("source", "target")
        write_example(folder, "ctranslate2_sentencepiece", source=f"{source}.spm", target=f"{target}.spm")
    else:
        write_example(folder, "ctranslate2_segmented")


def _spec(model: Transformer) -> Any:
    settings = model.settings
    spec = ctranslate2.specs.TransformerSpec.from_config(
        (settings.encoder_layers, settings.decoder_layers), settings.heads
    )
    positions = sinusoids(4 * MAX_SCORED_TOKENS, settings.width, model.device, torch.float32)
    for side, embeddings, table, layers, norm in (
        (spec.encoder, spec.encoder.embeddings[0], model.source_embedding, model.encoder, model.encoder_norm),
        (spec.decoder, spec.decoder.embeddings, model.target_embedding, model.decoder, model.decoder_norm),
    ):
        embeddings.weight, side.position_encodings.encodings = table.weight.detach(), positions
        _set_norm(side.layer_norm, norm)
        for own, layer in zip(side.layer, layers, strict=True):
            _set_attention(own.self_attention, layer.attention, fused=True)
            if side is spec.decoder:
                _set_attention(own.attention, layer.source_attention, fused=False)
            _set_norm(own.ffn.layer_norm, layer.norm)
            _set_linear(own.ffn.linear_0, layer.expand)
            _set_linear(own.ffn.linear_1, layer.contract)
    spec.decoder.projection.weight = model.output.weight.detach()
    spec.decoder.projection.bias = torch.zeros(len(model.output.weight)).index_fill(
        0, torch.tensor([BOS, PAD, UNK]), _NEVER
    )
    return spec


def _set_attention(spec: Any, attention: Any, fused: bool) -> None:
    assert isinstance(attention, Attention)
    _set_norm(spec.layer_norm, attention.norm)
    inputs = [attention.query, attention.key_value]
    groups: list[Any] = [inputs] if fused else [[own] for own in inputs]
    for own, layers in zip(spec.linear, [*groups, [attention.out]], strict=True):
        _set_linear(own, *layers)


def _set_linear(spec: Any, *layers: Any) -> None:
    spec.weight, spec.bias = (torch.cat([getattr(own, part).detach() for own in layers]) for part in ("weight", "bias"))


def _set_norm(spec: Any, norm: Any) -> None:
    assert isinstance(norm, nn.LayerNorm)
    spec.gamma, spec.beta = norm.weight.detach(), norm.bias.detach()


class _Converter(ctranslate2.converters.TransformersConverter):
    """It gets a name for every row of the embeddings, where it would guess those that a tokenizer doesn't list."""

    def __init__(self, folder: str, tokenizer: LibraryTokenizer) -> None:
        super().__init__(folder)
        self.pieces, self.library = tokenizer.target.pieces[FIRST_ORDINARY:], tokenizer.library

    def load_tokenizer(self, *_arguments: Any, **_options: Any) -> Any:
        library = self.library
        return SimpleNamespace(
            get_vocab=lambda: {piece: number for number, piece in enumerate(self.pieces)},
            convert_ids_to_tokens=self.pieces.__getitem__,
            special_tokens_map={},
            bos_token=library.bos_token or library.eos_token,
            **{name: getattr(library, name) for name in ("eos_token", "pad_token", "unk_token", "unk_token_id")},
        )


def _convert(
    trained: TrainedModel, model: Pretrained, tokenizer: LibraryTokenizer, folder: Path, precision: str
) -> None:
    """By CTranslate2's own converter, whose result is then checked."""
    config = model.library.config
    if config.model_type == "mbart":  # The converter asks for a setting that only old checkpoints have.
        config.normalize_before = True
    with tempfile.TemporaryDirectory(dir=folder) as name:
        write_huggingface(trained, Path(name))
        with quietly(f"CTranslate2 can't represent this {config.model_type} model"):
            _Converter(name, tokenizer).convert(f"{name}/converted", quantization=precision)
        for file in Path(name, "converted").iterdir():
            file.rename(folder / file.name)
    (folder / "tokenizer").mkdir()
    write_files(tokenizer.library_files, folder / "tokenizer")

    start, *tags = (tokenizer.target.pieces[FIRST_ORDINARY + token] for token in model.frame.prompt)
    settings = json.loads((folder / "config.json").read_bytes())
    if config.model_type != "marian":  # There, CTranslate2 has no start token but a vector of zeros.
        settings["decoder_start_token"] = start
    (folder / "config.json").write_text(json.dumps(settings, indent=2), "utf-8")
    _require_same_scores(trained, model, folder, tags, _TOLERANCES[precision])
    write_example(folder, "ctranslate2_library", prefix=model.settings.prefix or "", tags=tags)


def _require_same_scores(
    trained: TrainedModel, model: Pretrained, folder: Path, tags: list[str], tolerance: float
) -> None:
    tokenizer, frame = trained.blueprint.tokenizer, model.frame
    own = Translator([trained]).search([_PROBE], beam=1, details=True)[0][0].sentences[0]
    source = frame.around(token - FIRST_ORDINARY for token in tokenizer.encode_source([_PROBE])[0])
    scored = ctranslate2.Translator(str(folder), compute_type="float32").score_batch(
        [tokenizer.source_pieces(FIRST_ORDINARY + token for token in source)], [[*tags, *own.tokens[:-1]]]
    )
    found = scored[0].log_probs[len(tags) :]
    if len(found) != len(own.tokens) or np.abs(np.subtract(found, own.token_scores)).mean() > tolerance:
        raise PayoffError(
            f"CTranslate2 can't represent this {model.library.config.model_type} model: its conversion gives other "
            "scores. --to huggingface keeps the model as it is."
        )
