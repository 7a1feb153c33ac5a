"""The project's own structure and documents."""

import ast
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["cli", "study", "exporting", "training", "objectives", "search", "models", "ops"]
LEAVES = ["text", "data", "metrics", "report"]


@pytest.mark.parametrize("package", LAYERS + LEAVES)
def test_imports_point_one_way(package):
    barred = LAYERS[: LAYERS.index(package)] if package in LAYERS else {*LAYERS, *LEAVES, "torch"} - {package}
    for file in (ROOT / "src/payoff" / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                    assert name.removeprefix("payoff.").split(".")[0] not in barred, f"{file} imports {name}"


def test_the_configuration_reference_is_current():
    written = runpy.run_path(str(ROOT / "tools/config_reference.py"))["reference"]()
    assert (ROOT / "docs/configuration.md").read_text("utf-8") == written, "run `make docs`"


def test_links_between_documents_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_terminology_example_is_the_one_in_the_docs_and_prefers_the_wanted_term():
    example = ROOT / "examples/terminology.py"
    assert example.read_text("utf-8") in (ROOT / "docs/tutorial.md").read_text("utf-8")
    hypotheses = ["A dog on the road.", "A dog on the path.", "A dog on the street."]
    wanted, other, unwanted = runpy.run_path(str(example))["reward"](hypotheses, [hypotheses[2]] * 3)
    assert wanted > other > 0 > unwanted
