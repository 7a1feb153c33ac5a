"""Small random models of each pretrained family, with the library's real model and tokenizer classes."""

import io
import json

import sentencepiece
import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from payoff.data.demo import generate

GERMAN, ENGLISH = map(list, zip(*generate(400, seed=3), strict=True))
FAIRSEQ_SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]
BART_SIZES = {"d_model": 16, "init_std": 0.3, "scale_embedding": True} | {
    f"{side}_{key}": size
    for side in ("encoder", "decoder")
    for key, size in (("layers", 2), ("ffn_dim", 24), ("attention_heads", 2), ("layerdrop", 0.0))
}
T5_SIZES = {"d_model": 16, "d_kv": 6, "d_ff": 24, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": 0}


def subwords(lines, path=None):
    """The pieces and scores of a small SentencePiece model."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*lines, "a <>/: German English translate to"] * 2),
        model_writer=model,
        vocab_size=150,
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
    )
    if path:
        path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [(processor.id_to_piece(number), processor.get_score(number)) for number in range(3, len(processor))]


def numbered(pieces, path=None):
    vocabulary = {piece: number for number, piece in enumerate(dict.fromkeys(pieces))}
    if path:
        path.write_text(json.dumps(vocabulary))
    return vocabulary


def marian(folder, tags=()):
    pieces = subwords(GERMAN, folder / "source.spm") + subwords(ENGLISH, folder / "target.spm")
    vocabulary = numbered(["</s>", "<unk>", *tags, *dict(pieces), "<pad>"], folder / "vocab.json")
    files = (str(folder / name) for name in ("source.spm", "target.spm", "vocab.json"))
    tokenizer = hf.MarianTokenizer(*files, source_lang="de", target_lang="mul" if tags else "en")
    pad = vocabulary["<pad>"]
    ids = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0, "forced_eos_token_id": None}
    config = hf.MarianConfig(
        vocab_size=pad + 1, activation_function="swish", max_position_embeddings=512, **ids, **BART_SIZES
    )
    model = hf.MarianMTModel(config)
    model.final_logits_bias.normal_(std=0.1)[0, pad] = 4  # As in real ones, pad would take probability.
    return tokenizer, model


def m2m100(folder):
    numbered([*FAIRSEQ_SPECIALS, *dict(subwords(GERMAN + ENGLISH, folder / "bpe.model"))], folder / "vocab.json")
    tokenizer = hf.M2M100Tokenizer(str(folder / "vocab.json"), str(folder / "bpe.model"))
    size = tokenizer.encoder_size + len(tokenizer.lang_code_to_id) + tokenizer.num_madeup_words
    model = hf.M2M100ForConditionalGeneration(hf.M2M100Config(vocab_size=size, **BART_SIZES))
    model.lm_head.weight.data[tokenizer.encoder_size :] *= 0.2  # Like a real one, it then writes no tag unforced.
    return tokenizer, model


def nllb(folder):
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.BpeTrainer(vocab_size=200, special_tokens=FAIRSEQ_SPECIALS, show_progress=False)
    learner.train_from_iterator([*GERMAN, *ENGLISH, "<>/"], trainer)
    learnt = json.loads(learner.to_str())["model"]
    tokenizer = hf.NllbTokenizer(vocab=learnt["vocab"], merges=list(map(tuple, learnt["merges"])))
    return tokenizer, hf.M2M100ForConditionalGeneration(hf.M2M100Config(vocab_size=len(tokenizer) + 2, **BART_SIZES))


def mbart(folder, kind=hf.MBartTokenizer):
    tags = sorted(kind().lang_code_to_id)
    vocabulary = [*((piece, 0.0) for piece in FAIRSEQ_SPECIALS), *subwords(GERMAN + ENGLISH)]
    tokenizer = kind(vocab=vocabulary + [(piece, 0.0) for piece in [*tags, "<mask>"]])
    config = hf.MBartConfig(vocab_size=len(tokenizer), decoder_start_token_id=2, forced_eos_token_id=None, **BART_SIZES)
    return tokenizer, hf.MBartForConditionalGeneration(config)


def t5_tokenizer(tags=()):
    specials = [(piece, 0.0) for piece in ("<pad>", "</s>", "<unk>", *tags)]
    return hf.T5Tokenizer(vocab=specials + subwords(GERMAN + ENGLISH), extra_ids=0)


def madlad(folder):
    tokenizer = t5_tokenizer(["<2de>", "<2en>", "<2zh>", "<2zh_Hant>"])
    config = hf.T5Config(
        vocab_size=len(tokenizer), feed_forward_proj="gated-gelu", tie_word_embeddings=False, **T5_SIZES
    )
    model = hf.T5ForConditionalGeneration(config)
    model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) * 0.3)
    model.lm_head.weight.data[3:7] = 0  # Like a real one, it then writes no tag.
    return tokenizer, model


def umt5(folder):
    tokenizer = t5_tokenizer()
    return tokenizer, hf.UMT5ForConditionalGeneration(hf.UMT5Config(vocab_size=len(tokenizer), **T5_SIZES))


def t5gemma(folder):
    tokenizer = t5_tokenizer()
    side = {"vocab_size": len(tokenizer), "hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2}
    side |= {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 8, "final_logit_softcapping": 2.0}
    config = hf.T5GemmaConfig(encoder=side, decoder=side, vocab_size=len(tokenizer), initializer_range=0.3)
    return tokenizer, hf.T5GemmaForConditionalGeneration(config)


BUILDERS = {
    "marian": marian,
    "marian-multilingual": lambda folder: marian(folder, [">>eng<<", ">>fra<<", ">>nld<<"]),
    "m2m100": m2m100,
    "nllb": nllb,
    "mbart": mbart,
    "mbart50": lambda folder: mbart(folder, hf.MBart50Tokenizer),
    "madlad": madlad,
    "umt5": umt5,
    "t5gemma": t5gemma,
}
# How each family's model card says to translate German to English: the tags, the prefix, and how the target starts.
USAGE = {
    "marian": (None, "", None),
    "marian-multilingual": (None, ">>eng<< ", None),
    "m2m100": (("de", "en"), "", ["</s>", "__en__"]),
    "nllb": (("deu_Latn", "eng_Latn"), "", ["</s>", "eng_Latn"]),
    "mbart": (("de_DE", "en_XX"), "", ["en_XX"]),
    "mbart50": (("de_DE", "en_XX"), "", ["</s>", "en_XX"]),
    "madlad": (None, "<2en> ", None),
    "umt5": (None, "translate German to English: ", None),
    "t5gemma": (None, "translate German to English: ", None),
}


def build(name, folder):
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    tokenizer, model = BUILDERS[name](folder)
    with torch.no_grad():
        for key, parameter in model.named_parameters():
            if parameter.ndim == 1 or "relative_attention_bias" in key:
                parameter += 0.2 * torch.randn_like(parameter)
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return folder


class Library:
    """A model used as its card says, with transformers alone: the oracle."""

    def __init__(self, path, tags, prefix, prompt):
        self.tokenizer = hf.AutoTokenizer.from_pretrained(path)
        self.model = hf.AutoModelForSeq2SeqLM.from_pretrained(path).eval()
        if tags:
            self.tokenizer.src_lang, self.tokenizer.tgt_lang = tags
        generation = self.model.generation_config
        start = (
            generation.bos_token_id if generation.decoder_start_token_id is None else generation.decoder_start_token_id
        )
        self.prefix, self.prompt = prefix, self.tokenizer.convert_tokens_to_ids(prompt) if prompt else [start]

    def inputs(self, sources):
        return self.tokenizer([self.prefix + source for source in sources], padding=True, return_tensors="pt")

    def greedy(self, sources, limits):
        """Each translation's ids, without its end."""
        written = self.model.generate(
            **self.inputs(sources),
            decoder_input_ids=torch.tensor([self.prompt] * len(sources)),
            decoder_start_token_id=self.prompt[0],
            num_beams=1,
            do_sample=False,
            min_new_tokens=1,
            max_new_tokens=max(limits),
            eos_token_id=self.tokenizer.eos_token_id,
            suppress_tokens=[self.tokenizer.pad_token_id],
        )[:, len(self.prompt) :].tolist()
        end = self.tokenizer.eos_token_id
        return [row[: min([*row, end].index(end), limit - 1)] for row, limit in zip(written, limits, strict=True)]

    def log_prob(self, source, target):
        ids = [*self.tokenizer(text_target=target, add_special_tokens=False).input_ids, self.tokenizer.eos_token_id]
        logits = self.model(**self.inputs([source]), decoder_input_ids=torch.tensor([self.prompt + ids[:-1]])).logits[0]
        logits = logits[len(self.prompt) - 1 :].index_fill(1, torch.tensor(self.tokenizer.pad_token_id), -torch.inf)
        return logits.log_softmax(1)[range(len(ids)), ids].sum()
