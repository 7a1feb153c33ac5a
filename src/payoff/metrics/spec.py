"""From what a user writes, such as `0.7*chrf + 0.3*terms.py:reward`, to a metric."""

import inspect
import json
import math
import os
import pkgutil
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from typing import Any

from payoff.errors import PayoffError, unknown
from payoff.metrics.base import Metric
from payoff.metrics.guard import DEFAULT_TIMEOUT, guarded
from payoff.metrics.inputs import files_digest, inputs_digest
from payoff.metrics.mix import Mix
from payoff.metrics.user import FunctionReward, UserMetric, load_object

MetricSpec = str | Metric | Callable[..., Any] | Mapping[Any, float]

# Each is imported on first use, with the libraries behind it.
METRICS = {
    "bleu": "payoff.metrics.bleu:Bleu",
    "chrf": "payoff.metrics.chrf:Chrf",
    "chrf++": "payoff.metrics.chrf:ChrfPlusPlus",
    "ter": "payoff.metrics.ter:Ter",
    "nist": "payoff.metrics.nist:Nist",
    "meteor": "payoff.metrics.meteor:Meteor",
    "hamming": "payoff.metrics.distance:Hamming",
    "edit": "payoff.metrics.distance:Edit",
    "similarity": "payoff.metrics.similarity:Similarity",
}

_LONGEST = 10_000
_OPTIONS = r"(?:\s*\((?P<options>[^()]*)\))?"
_PROCESS = re.compile(rf"process{_OPTIONS}:(?P<command>.*)", re.DOTALL)
_NAMED = re.compile(rf"(?P<name>.+?){_OPTIONS}", re.DOTALL)
_TERM = re.compile(
    r"""\s*+(?:(?P<weight>[-+]?(?:\d++\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*\*\s*+)?
    (?P<metric>process(?:\([^()]*\))?:.*           # a command takes the rest of the line
      | (?:chrf\+\+|\([^()]*\)|[^+*()])+)
    (?:\+(?=.)|$)""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_OPTION = re.compile(r"""\s*(?P<key>\w+)\s*=\s*+(?P<value>"[^"]*"|'[^']*'|[^,=]*?)\s*+(?:,\s*|$)""")


def create_metric(spec: MetricSpec, language: str | None = None) -> Metric:
    """`language` is that of the translations. It picks the tokenizer of the metrics that count words."""
    if isinstance(spec, str):
        return _from_text(spec.strip(), language)
    if isinstance(spec, Mapping):
        return _mix(list(spec.items()), language)
    if isinstance(spec, Metric) and type(spec).__module__.startswith(f"{__package__}."):
        return spec
    metric = _from_object(spec, getattr(spec, "__name__", type(spec).__name__), {}, language)
    metric.inputs = inputs_digest(spec)
    return metric


def create_selector(
    spec: MetricSpec, language: str, made: tuple[MetricSpec, Metric], stack: ExitStack
) -> Metric | None:
    """What `select_by` names: None for perplexity, and the metric that is `made` already if it is the same."""
    if spec == made[0]:
        return made[1]
    return None if spec == "perplexity" else stack.enter_context(closing(create_metric(spec, language)))


def _scan(pattern: re.Pattern[str], text: str) -> list[re.Match[str]] | None:
    """The matches that make up the whole text, if they do."""
    matches, end = [], 0
    while match := pattern.match(text, end):
        matches.append(match)
        end = match.end()
    return matches if end == len(text) else None


def _from_text(text: str, language: str | None) -> Metric:
    if len(text) > _LONGEST:
        raise PayoffError(f"The metric '{text[:40]}…' has {len(text):,} characters; the limit is {_LONGEST:,}.")
    # A path may hold the signs that a mix is written with.
    path, _, function = text.rpartition(":")
    if os.path.isfile(path) and re.fullmatch(rf"\w+{_OPTIONS}", function):
        return _single(text, language)
    terms = _scan(_TERM, text)
    if not terms:
        raise PayoffError(
            f"Can't read the metric '{text}'. Write a name such as chrf, bleu(lowercase=true) or "
            "file.py:function, or a sum such as 0.7*chrf + 0.3*bleu."
        )
    if len(terms) == 1 and not terms[0]["weight"]:
        return _single(text, language)
    return _mix([(term["metric"], float(term["weight"] or 1)) for term in terms], language)


def _mix(terms: list[tuple[Any, Any]], language: str | None) -> Metric:
    for spec, weight in terms:
        if not isinstance(weight, int | float) or not math.isfinite(weight):
            raise PayoffError(f"The weight of '{spec}' must be a number, not {weight!r}.")
    if not any(weight for _, weight in terms):
        raise PayoffError("A mix of rewards needs at least one with a weight other than 0.")
    return Mix([(weight, create_metric(spec, language)) for spec, weight in terms if weight])


def _single(text: str, language: str | None) -> Metric:
    if process := _PROCESS.fullmatch(text):
        options = _read_options(process["options"]) | {"command": process["command"].strip()}
        return _built_in("payoff.metrics.process:ProcessReward", "process", options, language)
    named = _NAMED.fullmatch(text)
    assert named
    name, options = named["name"], _read_options(named["options"])
    if name.lower() in METRICS:
        metric = _built_in(METRICS[name.lower()], name.lower(), options, language)
        if options:
            metric.name = f"{name.lower()}({named['options'].strip()})"
        return metric
    if ":" in name:
        timeout = options.pop("timeout", DEFAULT_TIMEOUT)
        if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
            raise PayoffError(f"The timeout of '{name}' must be a positive number of seconds, not {timeout!r}.")
        code = load_object(name, max(timeout, DEFAULT_TIMEOUT))
        metric = _from_object(code, name, options, language, timeout)
        metric.inputs = inputs_digest(code) + files_digest(options.values())
        return metric
    if name.endswith(".py"):
        raise PayoffError(f"Name the function in the reward's file too: {name}:function.")
    raise unknown("metric", name, METRICS)


def _read_options(text: str | None) -> dict[str, Any]:
    options = _scan(_OPTION, (text or "").strip())
    if options is None:
        raise PayoffError(f"Can't read the options '({text})'. Write them as (name=value, name=value).")
    return {option["key"]: _read_value(option["value"]) for option in options}


def _read_value(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return json.loads(text)
    except ValueError:
        return text.strip("'\"")


def _arguments(kind: type, name: str, options: dict[str, Any], language: str | None) -> dict[str, Any]:
    """The options, with the language for a class that takes it."""
    parameters = inspect.signature(kind).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for option in options:
            if option not in parameters:
                raise unknown(f"option of {name}", option, parameters)
    return ({"language": language} if "language" in parameters else {}) | options


def _built_in(address: str, name: str, options: dict[str, Any], language: str | None) -> Metric:
    from pydantic import TypeAdapter, ValidationError

    kind = pkgutil.resolve_name(address)
    for option, parameter in inspect.signature(kind).parameters.items():
        if option in options:
            try:
                options[option] = TypeAdapter(parameter.annotation).validate_python(options[option])
            except ValidationError as error:
                raise PayoffError(
                    f"The option {option}={options[option]} of {name} is wrong. {error.errors()[0]['msg']}."
                ) from error
    metric = kind(**_arguments(kind, name, options, language))
    metric.inputs = metric.inputs or files_digest(options.values())
    return metric


def _from_object(
    code: Any, name: str, options: dict[str, Any], language: str | None, timeout: float = DEFAULT_TIMEOUT
) -> Metric:
    if isinstance(code, type) and issubclass(code, Metric):
        with guarded(name, max(timeout, DEFAULT_TIMEOUT)):
            code = code(**_arguments(code, name, options, language))
    if isinstance(code, Metric):
        return UserMetric(code, name, options, timeout)
    if not callable(code):
        raise PayoffError(f"The reward '{name}' is neither a metric's name, a function nor a subclass of Metric.")
    return FunctionReward(code, name, options, timeout)
