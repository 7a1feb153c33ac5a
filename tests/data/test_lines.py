import bz2
import gzip
import io
import lzma
import os
import sys
from compression import zstd

import pytest
from data.corpus_writers import write

from payoff.data import clean_space, clean_target, read_lines, read_segments
from payoff.data.lines import MAX_LINE
from payoff.errors import PayoffError


def test_only_lf_and_crlf_end_a_line(tmp_path):
    odd = "a\rb\x85c\u2028d\fe\x1cf"
    assert list(read_lines(write(tmp_path / "a", f"\ufeff{odd}\r\n\nlast"))) == [odd, "", "last"]


def test_white_space_rule():
    assert clean_space("\t a\u00a0\u3000b\r\x85c\u200bd \n") == "a b c\u200bd"
    assert clean_target("\u00a0Oui\u202f! 5\u00a0kg\tde \u00a0plus\n") == "Oui\u202f! 5\u00a0kg de plus"


@pytest.mark.parametrize(("suffix", "library"), [(".gz", gzip), (".bz2", bz2), (".XZ", lzma), (".zst", zstd)])
def test_compressed_files_whole_and_cut_short(tmp_path, suffix, library):
    path, packed = tmp_path / f"a{suffix}", library.compress("ä\nb\n".encode())
    path.write_bytes(packed)
    assert list(read_lines(path)) == ["ä", "b"]
    for damaged in (packed[:-9], b"no such data"):
        path.write_bytes(damaged)
        with pytest.raises(PayoffError, match="Can't read"):
            list(read_lines(path))


def test_a_line_of_standard_input_comes_before_the_next_is_typed(monkeypatch):
    reading, writing = os.pipe()
    with open(reading, encoding="latin-1") as stdin, open(writing, "wb", buffering=0) as keyboard:
        monkeypatch.setattr(sys, "stdin", stdin)
        lines = read_lines("-")
        keyboard.write("grüß\n".encode())
        assert next(lines) == "grüß"
        lines.close()
        assert not stdin.closed


def test_bad_bytes_are_reported_with_their_line_and_the_remedy(tmp_path):
    path = write(tmp_path / "a.de", "gut\n" * 5000 + "süß\n", "cp1252")
    with pytest.raises(PayoffError, match=r"a\.de, line 5001.*--encoding.*data\.encoding"):
        list(read_lines(path))
    assert list(read_lines(path, "cp1252"))[-1] == "süß"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_utf16_and_utf32_need_no_naming(tmp_path, encoding):
    assert list(read_lines(write(tmp_path / "a", "eins\r\nzwölf\r\n", encoding))) == ["eins", "zwölf"]


@pytest.mark.parametrize("named", ["cp1252", "utf-16", "shift_jis"])
@pytest.mark.parametrize("actual", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_encoding_named_for_another_file_leaves_unicode_alone(tmp_path, named, actual):
    path = write(tmp_path / "a", "plain\n" * 200_000 + "Größe\n", actual)
    assert list(read_lines(path, named))[-1] == "Größe"


def test_a_named_encoding_leaves_unicode_in_a_pipe_alone(monkeypatch):
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        pipe.write(("plain\n" * 5000 + "Größe\n").encode())
    with open(reading) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert read_segments("-", "cp1252")[-1] == "Größe"


@pytest.mark.parametrize(("text", "encoding"), [("„Gruß“", "cp1252"), ("お茶", "iso2022_jp"), ("чай да", "utf-16-le")])
def test_a_named_encoding_applies_where_parts_of_a_file_pass_for_utf8(tmp_path, text, encoding):
    assert list(read_lines(write(tmp_path / "a", text, encoding), encoding)) == [text]


def test_an_endless_line_is_refused_without_reading_it(monkeypatch):
    stream = io.BytesIO(b"a" * MAX_LINE + b"\r\n" + b"a" * 10 * MAX_LINE)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    with pytest.raises(PayoffError, match="standard input, line 2.*1,000,000"):
        list(read_lines("-"))
    assert stream.tell() < 3 * MAX_LINE


@pytest.mark.parametrize(
    ("name", "text", "encoding", "cause"),
    [
        ("a", "a\rb\r", "utf-8", "CR alone"),
        ("a", "a", "klingon", "Unknown encoding"),
        ("a.sgm", "plain text", "utf-8", "no <seg>"),
        ("a.sgm", "<seg>a\n<seg>b</seg>", "utf-8", "line 1: <seg> is never closed"),
        ("a.sgm", "<doc sysid=A><seg>a</seg><doc sysid=B><seg>a</seg>", "utf-8", "several texts"),
        ("a.xml", "<src><seg>a</seg></src><ref><seg>b</seg></ref>", "utf-8", "several texts"),
    ],
)
def test_faults_name_their_cause(tmp_path, name, text, encoding, cause):
    with pytest.raises(PayoffError, match=cause):
        read_segments(write(tmp_path / name, text), encoding)


def test_escapes_are_read_in_xml_but_not_in_sgml(tmp_path):
    text = '<seg id="1">R&D &amp;lt; &#228;</seg><seg id="2"/><seg><![CDATA[&amp;]]></seg>'
    assert read_segments(write(tmp_path / "a.xml", text)) == ["R&D &lt; ä", "", "&amp;"]
    assert read_segments(write(tmp_path / "a.sgm", text))[0] == "R&D &amp;lt; &#228;"
