"""A report's verdict and tables for the terminal, and as Markdown, LaTeX and JSON."""

import re
from typing import Any

from rich.cells import cell_len

from payoff.report.document import Document, Table, printable, text_of

_LATEX = {character: rf"\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a row's end, a bracket or a star would be read as its argument.
    "*": "{*}",
    "±": r"$\pm$",
}


def _texts(table: Table) -> list[list[str]]:
    return [list(map(printable, table.header)), *(list(map(text_of, row)) for row in table.rows)]


def terminal_table(table: Table) -> str:
    rows = _texts(table)
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(text: str, width: int, right: bool) -> str:
        gap = " " * (width - cell_len(text))
        return gap + text if right else text + gap

    lines = ["  ".join(map(padded, row, widths, table.numeric)).rstrip() for row in rows]
    return "\n".join([printable(table.title), *(f"  {line}" for line in lines)])


def as_terminal(document: Document) -> str:
    """The verdict comes last, where it stays on the screen."""
    return "\n\n".join([*map(terminal_table, document.tables), "\n".join(map(printable, document.verdict))]) + "\n"


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&#~$!]|^[-+](?=\s)|(?<=\d)[.)](?=\s.)|:(?=//)", r"\\\g<0>", printable(text))


def as_markdown(document: Document) -> str:
    blocks = [f"# {_markdown(document.title)}", "\n".join(f"- {_markdown(line)}" for line in document.verdict)]
    for table in document.tables:
        header, *rows = ([_markdown(text) for text in row] for row in _texts(table))
        rule = ["---:" if numeric else "---" for numeric in table.numeric]
        lines = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
        blocks += [f"## {_markdown(table.title)}", lines, _markdown(table.note)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _latex(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def as_latex(document: Document) -> str:
    blocks = [r"% Needs \usepackage{booktabs}."]
    for table in document.tables:
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in _texts(table))
        columns = "".join("r" if numeric else "l" for numeric in table.numeric)
        lines = [r"\begin{table}", r"\centering", rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule"]
        caption = _latex(f"{table.title}. {table.note}".strip())
        blocks.append(
            "\n".join([*lines, *rows, r"\bottomrule", r"\end{tabular}", rf"\caption{{{caption}}}", r"\end{table}"])
        )
    return "\n\n".join(blocks) + "\n"


def as_plain(document: Document) -> dict[str, Any]:
    def plain(table: Table) -> dict[str, Any]:
        rows = [[cell if isinstance(cell, str) else cell.value for cell in row] for row in table.rows]
        return {"title": table.title, "note": table.note, "columns": table.header, "rows": rows}

    return {"verdict": document.verdict, "tables": [plain(table) for table in document.tables]}
