"""Settings as users write them: YAML files, and `--set key=value`."""

import re
from typing import Any

import yaml

from payoff.errors import PayoffError


class _Loader(yaml.SafeLoader):
    """Only true and false are booleans: `no` is Norwegian. And a key can't be given twice."""

    yaml_implicit_resolvers = {
        first: [(tag, re.compile("(?i)^(true|false)$") if tag.endswith("bool") else rule) for tag, rule in rules]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if keys.count(key.value) > 1:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str | bytes) -> Any:
    return yaml.load(text, _Loader)


def parse_override(text: str) -> dict[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise PayoffError(f"Can't read --set {text}. Write key=value, such as --set objective.tau=0.9.")
    try:
        return {key.strip(): parse_yaml(value) if value.strip() else value}
    except yaml.YAMLError:
        return {key.strip(): value}  # Such as a separator that means something in YAML.
