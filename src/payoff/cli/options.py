"""Options that several commands share."""

from typing import Annotated, Any

from typer import Argument, Option

Recipe = Annotated[str | None, Argument(help="A YAML file of settings, or a recipe's name: thesis.")]
Langs = Annotated[str | None, Option(help="Source and target language, such as de-en.")]
ModelLangs = Annotated[
    str | None, Option(help="The languages for a multilingual model. One of payoff's own is checked against them.")
]
Train = Annotated[
    list[str] | None,
    Option(help="A corpus: a prefix, a file or a public name. Repeat it for several; NAME=2 doubles one."),
]
Valid = Annotated[list[str] | None, Option(help="A validation corpus; held out if unset. The first selects the model.")]
Tokenizer = Annotated[str | None, Option(help="sentencepiece (the default), moses or segmented.")]
VocabSize = Annotated[int | None, Option(help="An upper bound on the vocabulary.")]
Encoding = Annotated[str | None, Option(help="The encoding of those inputs that are not Unicode.")]
Overrides = Annotated[
    list[str] | None, Option("--set", help="Any setting, such as objective.tau=0.9. Repeat it for several.")
]
DataOverrides = Annotated[
    list[str] | None, Option("--set", help="How to read the corpus, such as data.source_column=2.")
]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:1. By default a GPU, if there is one.")]
Precision = Annotated[str, Option(help="That of the matrix products: auto, float32, int16 or bfloat16.")]
Models = Annotated[list[str], Argument(help="A run or model folder, or a Hugging Face name. Several make an ensemble.")]
BatchSize = Annotated[int | None, Option(min=1, help="Sentences a batch. It changes speed and memory only.")]
Input = Annotated[str, Option("--input", "-i", help="The file to read; - is standard input.")]
Output = Annotated[str, Option("--output", "-o", help="The file to write; - is standard output.")]


def given(**values: Any) -> dict[str, Any]:
    """The options that the user set."""
    return {key: value for key, value in values.items() if value is not None}


def as_settings(flags: dict[str, Any]) -> dict[str, Any]:
    """A command's options as configuration keys."""
    keys = {"encoding": "data.encoding"}
    return {keys.get(key, key): value for key, value in flags.items() if key not in ("recipe", "overrides")}
