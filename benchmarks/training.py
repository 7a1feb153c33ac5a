"""Training speed beside the fastest peer, and RAML's cost beside cross-entropy's."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from measuring import PAYOFF, Row, corpus, run, seconds
from toolkits import Job, Rate, payoff_rate

from payoff.devices import without_denormals
from payoff.recipes import load_config
from payoff.training.assembly import assemble
from payoff.training.folder import RunFolder


def multi30k() -> dict[str, str]:
    return {"langs": "de-en", "train": str(corpus("multi30k/train")), "valid": str(corpus("multi30k/valid"))}


def as_options(settings: dict) -> list[str]:
    return [f"--{key}={value}" for key, value in settings.items()]


def segment_multi30k(work: Path) -> None:
    run(work, *PAYOFF, "prepare", *as_options(multi30k()), "--out", "data")


def rate_rows(job: Job, peers: dict[str, Rate], target: str) -> Iterator[Row]:
    """The rate, and then the warm-up."""
    work, ours = f"`{job.preset}`, {job.batch_tokens:,} tokens an update", payoff_rate(job)
    name = max(peers, key=peers.__getitem__, default=None)
    tokens, warm_up = peers[name] if name else (None, None)
    yield Row(f"{work}, target tokens/s", ours.tokens, name, tokens, target)
    yield Row(f"{work}, seconds of warm-up", ours.warm_up, name, warm_up, inverted=True)


def raml_rows(work: Path, model: str, updates: int) -> Iterator[Row]:
    """Updates on the same sources take turns in one process, so that drift in the machine cancels."""
    targets = {1: "under 1.03×", 3: "under 2.5×"}
    with ExitStack() as stack, without_denormals():
        trainers = []
        for number, objective in enumerate(["ce", *({"name": "raml", "samples": count} for count in targets)]):
            config = load_config(None, multi30k() | {"model": model, "objective": objective, "device": "cpu"})
            trainers.append(assemble(config, RunFolder(work / f"{model}-{number}"), stack))
        plain, *others = zip(*[[seconds(own.update) for own in trainers] for _ in range(updates + 1)][1:], strict=True)
    for (count, target), times in zip(targets.items(), others, strict=True):
        ratio = median(own / base for own, base in zip(times, plain, strict=True))
        work_done = f"`raml`, {count} sample{'s' * (count > 1)}, `{model}`, seconds an update"
        yield Row(work_done, ratio * median(plain), "our `ce`", median(plain), target)
