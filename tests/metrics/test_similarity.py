import numpy as np
import pytest

from payoff.metrics import Segments, create_metric
from payoff.metrics.similarity import copied_share, wasted_share

SOURCE = "A little girl in a red jacket is playing with her dog in the snow."
GOOD = "Ein kleines Mädchen in einer roten Jacke spielt mit ihrem Hund im Schnee."
WORSE = {
    "a copy": SOURCE,
    "a disguised copy": "a little GIRL, in a red jacket is playing with her dog in the snow !!",
    "half a copy": "Ein kleines Mädchen in a red jacket is playing with her dog im Schnee.",
    "two words left": "Ein kleines Mädchen in einer roten Jacket playing mit ihrem Hund im Schnee.",
    "words said twice": "Ein kleines Mädchen spielt in einer roten Jacke spielt mit ihrem Hund im Schnee spielt.",
    "the copy appended": f"{GOOD} {SOURCE}",
    "said three times": " ".join([GOOD] * 3),
    "cut short": "Ein kleines Mädchen.",
    "another meaning": "Zwei Männer reparieren ein altes Auto in der Garage.",
    "empty": "",
}


@pytest.fixture(scope="module")
def metric(from_the_hub):
    return create_metric(
        f"similarity(model={from_the_hub('sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2')})"
    )


def test_a_translation_beats_copies_and_runaways_with_no_reference(metric):
    good, *others = metric.rewards(Segments([GOOD, *WORSE.values()], sources=[SOURCE] * (1 + len(WORSE))))
    assert not metric.needs_references and 0.9 < good <= 1
    assert [name for name, reward in zip(WORSE, others, strict=True) if not 0 <= reward < 0.9 * good] == []


def test_a_translation_into_another_script_scores_its_plain_cosine(metric):
    texts = [
        "一个穿红色夹克的小女孩在雪地里和她的狗玩耍。",
        "Маленькая девочка в красной куртке играет с собакой в снегу.",
    ]
    source, *own = metric._embedder.encode([SOURCE, *texts])
    cosines = [vector @ source / np.linalg.norm(vector) / np.linalg.norm(source) for vector in own]
    assert metric.rewards(Segments(texts, sources=[SOURCE] * 2)) == pytest.approx(cosines, abs=1e-4)


def test_names_and_numbers_count_little_as_copying():
    assert (
        copied_share("Am 3.10.1990 kam Helmut Kohl mit dem Zug an.", "On 3.10.1990 Helmut Kohl arrived by train.") < 0.4
    )
    assert (copied_share("", "a"), copied_share("OK", "ok!"), copied_share("12", "12")) == (0, 1, 0)
    assert (
        wasted_share(
            "In Boston sah Helmut Kohl 12 Brücken, nur Brücken.", "In Boston Helmut Kohl saw 12 bridges, only bridges."
        )
        == 0
    )
