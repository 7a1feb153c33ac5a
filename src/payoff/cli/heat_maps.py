"""Attention as pictures."""

from pathlib import Path

from payoff.atomic import replacing, require_vacant
from payoff.search.translation import Translation

_INCHES_A_TOKEN, _MOST_INCHES = 0.25, 40


class HeatMaps:
    def __init__(self, folder: Path) -> None:
        require_vacant(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder

    def draw(self, line: int, translation: Translation) -> None:
        """Writes `LINE-SENTENCE.png` for each sentence, both counted from 1."""
        from matplotlib.figure import Figure

        for number, sentence in enumerate(translation.sentences, start=1):
            height, width = (min(2 + _INCHES_A_TOKEN * size, _MOST_INCHES) for size in sentence.attention.shape)
            figure = Figure(figsize=(width, height), layout="constrained")
            axes = figure.subplots()
            axes.imshow(sentence.attention, cmap="Blues", vmin=0, vmax=1)
            axes.xaxis.tick_top()
            # Without parse_math=False, dollar signs in the text would be read as formulas.
            for set_ticks, tokens, rotation in (
                (axes.set_xticks, sentence.source_tokens, 90),
                (axes.set_yticks, sentence.tokens, 0),
            ):
                set_ticks(range(len(tokens)), tokens, rotation=rotation, parse_math=False)
            with replacing(self.folder / f"{line}-{number}.png") as partial:
                figure.savefig(partial, format="png")
