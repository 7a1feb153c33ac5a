import gzip
import random

import pytest

from payoff.data.demo import generate
from payoff.languages import Langs
from payoff.text import TokenizerSettings, learn_tokenizer

AWKWARD = [
    ("Er schrieb <s> und </s>, <pad> oder <unk> hin.", "He wrote <s> and </s>, <pad> or <unk> down."),
    ("Ein@@ Zeichen @@ mit \u2581 und <0x41>.", "A mark@@ here @@ with a\u2581b \u2581 and <0x41>."),
    ("„Geht's?“, fragte Dr. Weiß (43) am 3. Mai.", "“It's 5,300 [sic] & more,” said Mr. White's aunt…"),
]


@pytest.fixture(scope="session")
def corpus():
    return generate(400, seed=0) + AWKWARD * 3


@pytest.fixture(scope="session")
def learn(corpus):
    def learn(name, vocab_size=800, pairs=corpus, **settings):
        settings = TokenizerSettings(name=name, **settings)
        return learn_tokenizer(settings, Langs("de", "en"), vocab_size, lambda: iter(pairs))

    return learn


@pytest.fixture(scope="session")
def real_lines(real_data):
    def read(name):
        content = (real_data / name).read_bytes()
        text = (gzip.decompress(content) if name.endswith(".gz") else content).decode()
        return [" ".join(line.split()) for line in text.split("\n")[:-1]]

    return read


@pytest.fixture(scope="session")
def punctuated_lines():
    """Random lines dense in everything that Moses has a rule for."""
    parts = [*"..,,''\"()?!:;%-&|<>[]$`„“’…«»@1s", *" " * 14, "\u00a0", "\x07", "\u00ad", "漢", "º", "é"]
    parts += ["Mr", "No", "z.B", "Nr", "the", "Haus", "l", "a", "A", "0", "42", "...", "ª"]
    draw = random.Random(0)
    return ["".join(draw.choices(parts, k=draw.randrange(16))) for _ in range(3000)]
