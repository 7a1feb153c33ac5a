"""A folder for `AutoModelForSeq2SeqLM`. payoff's own Transformer becomes an M2M100."""

from pathlib import Path
from typing import Any

from payoff.errors import PayoffError
from payoff.exporting.examples import write_example
from payoff.huggingface import import_transformers, quietly
from payoff.models.pretrained.model import Pretrained
from payoff.models.storage import TrainedModel
from payoff.models.transformer import Transformer
from payoff.symbols import BOS, EOS, PAD, UNK
from payoff.text import Tokenizer
from payoff.text.base import SPECIAL_PIECES
from payoff.text.library import LibraryTokenizer, write_files
from payoff.text.sentence_piece import FIRST_LEARNT, SPACE_MARK, SentencePieceTokenizer

LONGEST = 512
_M2M100_NAMES = {
    "source_attention.norm": "encoder_attn_layer_norm",
    "attention.norm": "self_attn_layer_norm",
    "source_attention.": "encoder_attn.",
    "attention.": "self_attn.",
    ".query": ".q_proj",
    ".out.": ".out_proj.",
    "expand": "fc1",
    "contract": "fc2",
    ".norm": ".final_layer_norm",
    "coder.": "coder.layers.",
    "coder_norm": "coder.layer_norm",
    "source_embedding": "encoder.embed_tokens",
    "target_embedding": "decoder.embed_tokens",
}


def write_huggingface(trained: TrainedModel, folder: Path) -> None:
    transformers, model, tokenizer = import_transformers(), trained.model, trained.blueprint.tokenizer
    if isinstance(model, Pretrained) and isinstance(tokenizer, LibraryTokenizer):
        library, prefix, own = model.library, model.settings.prefix or "", model.settings.library
        prompt, end, pad, banned = own.frame.prompt, own.end, own.pad, model.output.banned.tolist()
        write_files(tokenizer.library_files, folder)
    else:
        assert isinstance(model, Transformer)
        _library_tokenizer(tokenizer).save_pretrained(folder)
        library, prefix = as_m2m100(model), ""
        prompt, end, pad, banned = [EOS], EOS, PAD, [BOS, PAD, UNK]
    library.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=prompt[0],
        forced_bos_token_id=prompt[1] if len(prompt) > 1 else None,
        eos_token_id=end,
        pad_token_id=pad,
        suppress_tokens=banned or None,
        renormalize_logits=True,
        num_beams=trained.decoding.beam,
        min_length=len(prompt) + 1,
        max_length=min(LONGEST, getattr(library.config, "max_position_embeddings", None) or LONGEST),
    )
    with quietly(f"Can't write {folder}"):
        library.save_pretrained(folder)
    write_example(folder, "huggingface", prefix=prefix, prompt=len(prompt))


def as_m2m100(model: Transformer) -> Any:
    transformers, settings = import_transformers(), model.settings
    config = transformers.M2M100Config(
        vocab_size=model.vocabulary.target_size,
        d_model=settings.width,
        encoder_layers=settings.encoder_layers,
        decoder_layers=settings.decoder_layers,
        dropout=settings.dropout,
        activation_dropout=settings.activation_dropout,
        attention_dropout=0.0,
        tie_word_embeddings=settings.tied_embeddings,
        **{
            f"{side}_{key}": value
            for side in ("encoder", "decoder")
            for key, value in (
                ("ffn_dim", settings.feed_forward),
                ("attention_heads", settings.heads),
                ("layerdrop", 0.0),
            )
        },
    )
    weights = {"lm_head.weight": model.output.weight, "model.shared.weight": model.source_embedding.weight}
    for name, value in model.named_parameters(remove_duplicate=False):
        if not name.startswith("output."):
            for old, new in _M2M100_NAMES.items():
                name = name.replace(old, new)
            parts = zip(("k_proj", "v_proj"), value.chunk(2), strict=True) if "key_value" in name else [("", value)]
            weights |= {f"model.{name.replace('key_value', part)}": own for part, own in parts}
    library = transformers.M2M100ForConditionalGeneration(config).eval()
    library.load_state_dict(weights)
    return library


def _library_tokenizer(tokenizer: Tokenizer) -> Any:
    if not isinstance(tokenizer, SentencePieceTokenizer) or not tokenizer.joint:
        kind = f"the {tokenizer.name} tokenizer" if tokenizer.joint else "a vocabulary for each language"
        raise PayoffError(
            f"The model has {kind}, and M2M100, the transformers class that it maps onto, needs one SentencePiece "
            "vocabulary for both. --to ctranslate2 takes any."
        )
    from tokenizers import Regex, decoders, models, normalizers, pre_tokenizers, processors
    from tokenizers import Tokenizer as Pipeline

    pieces = tokenizer.target.pieces
    ids = {piece: number for number, piece in enumerate(pieces)}
    learnt = set(pieces[FIRST_LEARNT:])
    # SentencePiece joins whichever neighbours make the earliest piece, however that piece was first formed.
    cuts = ((piece[:cut], piece[cut:]) for piece in pieces[FIRST_LEARNT:] for cut in range(1, len(piece)))
    merges = [cut for cut in cuts if learnt.issuperset(cut)]
    pipeline = Pipeline(models.BPE(ids, merges, unk_token=SPECIAL_PIECES[UNK], byte_fallback=True))
    pipeline.normalizer = normalizers.Sequence([normalizers.Replace(Regex(r"\s+"), " "), normalizers.Strip()])
    pipeline.pre_tokenizer = pre_tokenizers.Metaspace(SPACE_MARK)
    end = SPECIAL_PIECES[EOS]
    pipeline.post_processor = processors.TemplateProcessing(single=f"$A {end}", special_tokens=[(end, EOS)])
    pipeline.decoder = decoders.Sequence(
        [decoders.Replace(SPACE_MARK, " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    )
    return import_transformers().PreTrainedTokenizerFast(
        tokenizer_object=pipeline,
        **dict(zip(("bos_token", "pad_token", "eos_token", "unk_token"), SPECIAL_PIECES, strict=True)),
        split_special_tokens=True,
        clean_up_tokenization_spaces=False,
        model_input_names=["input_ids", "attention_mask"],
    )
