"""The base of every section of the configuration."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from payoff.errors import PayoffError, unknown


class Settings(BaseModel):
    """A field's docstring is its entry in the configuration reference."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], section: str = "") -> Self:
        """Validates a user's values. A mistake is reported by its whole key, within `section`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
        prefix = f"{section}." if section else ""
        known = [prefix + key for key in cls.dotted_keys()]
        path = [prefix + ".".join(map(str, problem["loc"][:end])) for end in range(len(problem["loc"]), 0, -1)]
        if problem["type"] == "extra_forbidden":
            # A key in the wrong section is a likelier mistake than a misspelling.
            moved = [key for key in known if key.split(".")[-1] == problem["loc"][-1]]
            if moved:
                raise PayoffError(f"Unknown setting '{path[0]}'. Did you mean '{moved[0]}'?")
            raise unknown("setting", path[0], known)
        key = next((key for key in path if key in known), section)
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        given = "" if isinstance(problem["input"], Mapping) else f" (got {problem['input']!r})"
        raise PayoffError(f"Bad {f'setting {key}' if key else 'settings'}: {message}{given}.")

    @classmethod
    def dotted_keys(cls) -> list[str]:
        """Every key, with dots for those of inner sections."""
        keys = []
        for name, field in cls.model_fields.items():
            keys.append(name)
            if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
                keys += [f"{name}.{key}" for key in field.annotation.dotted_keys()]
        return keys
