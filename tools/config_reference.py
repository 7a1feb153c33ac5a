"""Prints docs/configuration.md from the settings' own definitions: run `make docs` after changing one."""

import json

from payoff.config import Config
from payoff.data import DataSettings
from payoff.models.presets import ARCHITECTURES, PRESETS
from payoff.objectives import OBJECTIVES, objective_class
from payoff.search.options import SearchOptions
from payoff.settings import Settings
from payoff.study.definition import Arm, Study
from payoff.text import TokenizerSettings
from payoff.training.guard import GuardSettings
from payoff.training.settings import TrainingSettings

INTRODUCTION = """\
# Configuration

<!-- Written by `make docs` from the settings' docstrings. -->

A setting comes from a recipe file, then a flag, then `--set`; the last one wins. These three are the same:

```sh
payoff train --objective raml --set objective.tau=0.9 --batch-tokens 1000 ...
payoff train recipe.yaml ...    # objective: {name: raml, tau: 0.9} and batch_tokens: 1000
```

```python
payoff.train(objective={"name": "raml", "tau": 0.9}, batch_tokens=1000, **rest)
```

`model`, `objective` and `tokenizer` take a name, or a section with a `name`. Giving another name drops the
recipe's settings in that section. A recipe may hold `by_objective`, which maps an objective's name to settings
that apply only with it. Paths are relative to the working directory. Every run writes its complete
configuration to `config.yaml`, which is itself a recipe. With another model, objective or reward, those of its
values that were only that run's defaults give way to the new ones."""


def table(title: str, kind: type[Settings], prefix: str = "") -> str:
    rows = [f"## {title}", "", "| Key | Default | Meaning |", "| --- | --- | --- |"]
    for name, field in kind.model_fields.items():
        if field.description:
            default = getattr(field.default, "name", field.default)
            default = default.get("name") if isinstance(default, dict) else default
            shown = (
                ""
                if field.is_required() or default in (None, [], [{}])
                else f"`{default if isinstance(default, str) else json.dumps(default)}`"
            )
            rows.append(
                f"| `{prefix}{name}` | {shown} | {' '.join(field.description.split()).replace('|', '&#124;')} |"
            )
    return "\n".join(rows)


def presets() -> str:
    rows = [
        "## Presets",
        "",
        "| Preset | Unlike its architecture's defaults | `vocab_size` | `batch_tokens` | Learning rate"
        " | Other `training` defaults |",
    ]
    rows.append("| --- | --- | --- | --- | --- | --- |")
    for name, preset in PRESETS.items():
        changes, training = (
            ", ".join(f"`{key}` {json.dumps(value)}" for key, value in own.items())
            for own in (preset.model.model_dump(exclude_defaults=True), preset.training)
        )
        sizes = f"{preset.vocab_size} | {preset.batch_tokens} | {preset.learning_rate:g}"
        rows.append(f"| `{name}` | {changes} | {sizes} | {training} |")
    return "\n".join(rows)


def objective(name: str) -> str:
    kind = objective_class(name)
    brought = " and ".join(f"`{key}` {value:g}" for key, value in kind.defaults.items())
    return table(f"Objective `{name}`", kind.settings_class, "objective.") + (
        f"\n\nIt brings {brought}." if brought else ""
    )


def reference() -> str:
    sections = [
        INTRODUCTION,
        table("Top level", Config),
        table("Training", TrainingSettings, "training."),
        table("The guard against collapse", GuardSettings, "guard."),
        table("Data", DataSettings, "data."),
        table("Tokenizer", TokenizerSettings, "tokenizer."),
        presets(),
        *(table(f"Architecture `{name}`", kind, "model.") for name, kind in ARCHITECTURES.items()),
        *map(objective, OBJECTIVES),
        table("A study", Study),
        table("An arm of a study", Arm),
        table("Keywords of `translate` and `search`", SearchOptions),
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
