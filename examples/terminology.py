import re

from payoff.metrics import Segments, create_metric

UNWANTED, WANTED = re.compile(r"\bstreet", re.IGNORECASE), "road"
BLEU = create_metric("bleu")


def reward(hypotheses, references):
    corrected = [[UNWANTED.sub(WANTED, reference)] for reference in references]
    quality = BLEU.rewards(Segments(hypotheses, corrected))
    return [score - bool(UNWANTED.search(text)) for score, text in zip(quality, hypotheses, strict=True)]
