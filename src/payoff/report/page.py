"""A report as one HTML file that loads nothing and runs nothing."""

import base64
from importlib import resources

from jinja2 import Environment, StrictUndefined

from payoff.report.document import Document, text_of
from payoff.report.plots import svg


def drawings(document: Document) -> dict[str, str]:
    """Each plot's SVG, by its name."""
    return {plot.name: svg(plot) for section in document.sections for plot in section.plots}


def as_html(document: Document, drawn: dict[str, str]) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(resources.files("payoff.report").joinpath("page.html").read_text("utf-8"))
    images = {name: base64.b64encode(text.encode()).decode() for name, text in drawn.items()}
    return template.render(document=document, images=images, text_of=text_of)
