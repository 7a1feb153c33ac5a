"""`payoff translate`."""

import json
import logging
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from payoff.cli import options
from payoff.errors import PayoffError

if TYPE_CHECKING:
    from payoff.search.translation import Translation

log = logging.getLogger(__name__)


def translate(
    models: options.Models,
    input_path: options.Input = "-",
    corpus: Annotated[str | None, Option(help="Translate the sources of a corpus, in place of --input.")] = None,
    output: options.Output = "-",
    beam: Annotated[int | None, Option(help="Beam size; 1 is greedy. By default the model's own, usually 5.")] = None,
    length_penalty: Annotated[float | None, Option(help="Rank by log-probability / length to this power (1).")] = None,
    n_best: Annotated[int | None, Option(help="Write this many a line, as `id ||| text ||| score`.")] = None,
    samples: Annotated[int | None, Option(help="Draw this many samples in place of a beam search.")] = None,
    temperature: Annotated[float | None, Option(help="Sampling divides the logits by this.")] = None,
    seed: Annotated[int | None, Option(help="Seeds the sampling.")] = None,
    mbr: Annotated[
        str | None, Option(help="Minimum Bayes risk by this metric, among the beam or (by default 32) samples.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Write JSON lines, with token scores and attention.")] = False,
    heat_maps: Annotated[Path | None, Option(help="A new folder for a picture of each sentence's attention.")] = None,
    split: Annotated[bool, Option(help="Translate each sentence of a line on its own.")] = True,
    batch_size: options.BatchSize = None,
    langs: options.ModelLangs = None,
    device: options.Device = None,
    precision: options.Precision = "auto",
    encoding: options.Encoding = None,
    overrides: options.DataOverrides = None,
) -> None:
    """Translate lines of raw text: one line out for each line in."""
    flags = options.given(**locals())
    if (corpus and input_path != "-") or (overrides and not corpus):
        raise PayoffError("Give either --input, or --corpus with any --set.")
    from payoff.cli.corpora import open_test_corpus, reported_pairs
    from payoff.cli.heat_maps import HeatMaps
    from payoff.cli.nbest import format_entry
    from payoff.cli.streams import files_of_models, prompt_blocks, writing
    from payoff.data.segments import stream_segments
    from payoff.progress import activity
    from payoff.search.options import SearchOptions
    from payoff.search.translator import Translator

    chosen = {key: value for key, value in flags.items() if key in SearchOptions.model_fields}
    search = SearchOptions.parse(chosen | {"details": as_json or heat_maps is not None})
    translator = Translator.load(models, device or "auto", langs, precision)
    if corpus:
        pairs, inputs = open_test_corpus(corpus, translator.langs, encoding, overrides, needs_targets=False)
        sources: Iterator[str] = (pair.source for pair in reported_pairs(pairs))
    else:
        sources, inputs = stream_segments(input_path, encoding or "utf-8"), [Path(input_path)]
    pictures = HeatMaps(heat_maps) if heat_maps else None
    lines = cut = 0
    # Input that is typed, or that another program is slow to give, leaves gaps that are no news.
    is_from_file = bool(corpus) or Path("/dev/stdin" if input_path == "-" else input_path).is_file()
    progress = activity(lambda: f"Translated {translator.sentences_done:,} sentences so far")
    with writing(output, [*inputs, *files_of_models(models)]) as out, progress if is_from_file else nullcontext():
        for block in translator.stream(prompt_blocks(sources), search):
            for found in block:
                if as_json:
                    print(json.dumps(_as_json(lines, found), ensure_ascii=False), file=out)
                elif n_best:
                    print(*(format_entry(lines, each.text, each.score) for each in found), sep="\n", file=out)
                else:
                    print(found[0].text, file=out)
                if pictures:
                    pictures.draw(lines + 1, found[0])
                lines, cut = lines + 1, cut + found[0].cut
            out.flush()
    if cut:
        log.warning("%d of %d translations reached the length limit.", cut, lines)


def _as_json(number: int, found: "list[Translation]") -> dict[str, Any]:
    entries = [
        vars(translation)
        | {
            "sentences": [
                vars(d) | {"attention": d.attention.astype(float).round(4).tolist()} for d in translation.sentences
            ]
        }
        for translation in found
    ]
    return {"id": number} | entries[0] | ({"alternatives": entries[1:]} if entries[1:] else {})
