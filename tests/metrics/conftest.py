import random

import pytest

from payoff.metrics import Segments

WORDS = "the The cat cats sat a b c it's e.g. Straße İ Σ ΑΣ 猫 😀"
SIGNS = "0 1 3.5 1,000 5-6 ٣.٥ . , .. - ! (x) ,5 &amp; &quot; &amp;lt; <skipped>"
PIECES = WORDS.split() + SIGNS.split()
GAPS = [" "] * 12 + ["", "", "  ", "\t", "\u00a0", "\u2028", "\n", "-\n"]


def _sentence(rng, pieces):
    return "".join(rng.choice(pieces) + rng.choice(GAPS) for _ in range(rng.choice([0, 1, 2, 3, 5, 8, 12])))


@pytest.fixture(params=range(3))
def awkward(request):
    """Groups of hypotheses that share one to three references, full of repeats and tokenizers' edge cases."""
    rng = random.Random(request.param)
    hypotheses, references = [], []
    for _ in range(30):
        pieces = rng.sample(PIECES, rng.randint(2, 6))
        texts = [_sentence(rng, pieces) for _ in range(rng.randint(1, 3))]
        group = [_sentence(rng, pieces) for _ in range(3)] + [texts[0], texts[-1][2:] + " a"]
        hypotheses += group
        references += [texts] * len(group)
    return Segments(hypotheses, references)


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in the working directory, which is the test's own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "restores-the-path")

    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return name

    return write
