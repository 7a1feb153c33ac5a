"""The script that goes with an exported model, to show how it is used without payoff."""

from pathlib import Path

_OPENING = '''"""Translates standard input, a sentence a line: python translate.py [BEAM]"""

import itertools
import sys
from pathlib import Path
from unicodedata import normalize
'''
_CLOSING = """

if __name__ == "__main__":
    sys.stdin.reconfigure(encoding="utf-8-sig", newline="\\n")
    sys.stdout.reconfigure(encoding="utf-8")
    while lines := [" ".join(normalize("NFC", line).split()) for line in itertools.islice(sys.stdin, 32)]:
        filled = [line for line in lines if line]
        texts = iter(translate(filled, *map(int, sys.argv[1:])) if filled else [])
        for line in lines:
            print(next(texts).strip() if line else "")
"""
_BODIES = {
    "huggingface": """
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

FOLDER = Path(__file__).parent
tokenizer, model = AutoTokenizer.from_pretrained(FOLDER), AutoModelForSeq2SeqLM.from_pretrained(FOLDER)


def translate(sentences, beam=5):
    batch = tokenizer([{prefix} + sentence for sentence in sentences], padding=True, return_tensors="pt")
    longest = 3 * batch.input_ids.shape[1] + 10
    written = model.generate(**batch, num_beams=beam, max_length={prompt} + longest)[:, {prompt}:]
    return tokenizer.batch_decode(written, skip_special_tokens=True)
""",
    "ctranslate2_library": """
import ctranslate2
from transformers import AutoTokenizer

FOLDER, TAGS = Path(__file__).parent, {tags}
tokenizer, model = AutoTokenizer.from_pretrained(FOLDER / "tokenizer"), ctranslate2.Translator(str(FOLDER))


def translate(sentences, beam=5):
    sources = [tokenizer.convert_ids_to_tokens(tokenizer.encode({prefix} + sentence)) for sentence in sentences]
    results = model.translate_batch(sources, target_prefix=[TAGS] * len(sources), beam_size=beam)
    ids = [tokenizer.convert_tokens_to_ids(result.hypotheses[0][len(TAGS) :]) for result in results]
    return tokenizer.batch_decode(ids, skip_special_tokens=True)
""",
    "ctranslate2_sentencepiece": """
import ctranslate2
from sentencepiece import SentencePieceProcessor

FOLDER = Path(__file__).parent
source, target = (SentencePieceProcessor(str(FOLDER / name)) for name in ({source}, {target}))
model = ctranslate2.Translator(str(FOLDER))


def translate(sentences, beam=5):
    results = model.translate_batch(source.encode(sentences, out_type=str), beam_size=beam)
    return [target.decode(result.hypotheses[0]) for result in results]
""",
    "ctranslate2_segmented": '''
import ctranslate2

model = ctranslate2.Translator(str(Path(__file__).parent))


def translate(sentences, beam=5):
    """Both sides are pieces with spaces between them, made with the vocabulary or the codes in this folder."""
    results = model.translate_batch([sentence.split(" ") for sentence in sentences], beam_size=beam)
    return [" ".join(result.hypotheses[0]) for result in results]
''',
}


def write_example(folder: Path, kind: str, **values: object) -> None:
    """Values go in as literals, so a user's prefix stays text."""
    body = _BODIES[kind].format(**{name: repr(value) for name, value in values.items()})
    (folder / "translate.py").write_text(_OPENING + body + _CLOSING, "utf-8")
