"""One corpus written in every format by that format's own library, and a tokenizer for tests."""

import csv
import gzip
import json
import unicodedata
import zipfile
import zlib
from compression import zstd
from xml.sax.saxutils import escape

from payoff.data import DataSettings, TokenizerRecipe, open_corpus
from payoff.data.pair import Account
from payoff.languages import Langs

DE_EN = Langs("de", "en")
PAIRS = [
    ("Ein Hund läuft, und er bellt.", "A dog runs, and it barks."),
    ('"Grüß dich", sagt sie.', '"Hello," she says.'),
    ("Äpfel & Birnen; 3,5 kg <frisch>", "Apples & pears; 3.5 kg <fresh>"),
    ('"Das ist gut.', '"That is good.'),
    ("null", "NaN"),
    ("Wo ist die Tür?", "Where is the café's door?"),
]


def read(name, langs=DE_EN, **settings):
    return [(pair.source, pair.target) for pair in open_corpus(str(name), langs, DataSettings(**settings))]


def accounted(name, langs=DE_EN, **settings):
    """The pairs as training reads them, and the account of what else the file held."""
    account = Account()
    return [pair[:2] for pair in open_corpus(str(name), langs, DataSettings(**settings)).verified(account)], account


def write(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return str(path)


def prefix(folder, pairs, name="c", end="\n", encoding="utf-8"):
    for side, language in enumerate(DE_EN):
        write(folder / f"{name}.{language}", "".join(pair[side] + end for pair in pairs), encoding)
    return str(folder / name)


def compressed_prefix(folder, pairs):
    for side, language in enumerate(DE_EN):
        (folder / f"c.{language}.gz").write_bytes(gzip.compress("\n".join(p[side] for p in pairs).encode()))
    return str(folder / "c")


def table(path, rows, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)
    return str(path)


def tsv(path, rows):
    return write(path, "".join("\t".join(row) + "\n" for row in rows))


def parquet(folder, pairs):
    import pyarrow.parquet

    records = [{"translation": {"de": de, "en": en}} for de, en in pairs]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), folder / "c.parquet")
    return str(folder / "c.parquet")


def tmx(folder, pairs):
    unit = '<tu><tuv xml:lang="EN-us"><seg>{1}</seg></tuv><tuv xml:lang="de-DE"><seg>{0}</seg></tuv></tu>\n'
    units = "".join(unit.format(*map(escape, pair)) for pair in pairs)
    return write(folder / "c.tmx", f'<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n<tmx><body>{units}</body></tmx>')


def xliff(folder, pairs):
    unit = "<trans-unit><source>{}</source><target>{}</target></trans-unit>\n"
    units = "".join(unit.format(*map(escape, pair)) for pair in pairs)
    file = f'<file source-language="de" target-language="en"><body>{units}</body></file>'
    return write(folder / "c.xlf", f'<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2">{file}</xliff>')


def reversed_xliff2(folder, pairs):
    unit = "<unit><segment><source>{1}</source><target>{0}</target></segment></unit>\n"
    units = "".join(unit.format(*map(escape, pair)) for pair in pairs)
    return write(folder / "c.xliff", f'<xliff srcLang="en" trgLang="de"><file>{units}</file></xliff>')


def workbook(path, **sheets):
    import xlsxwriter

    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return str(path)


def archive(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, text in members.items():
            packed.writestr(name, text)
    return str(path)


def opus_download(folder, pairs):
    de, en = ("\n".join(side) for side in zip(*pairs, strict=True))
    members = {"README": "About", "Pets.de-en.de": de, "Pets.de-en.en": en, "Pets.de-en.xml": "<cesAlign/>"}
    return archive(folder / "de-en.txt.zip", members | {"__MACOSX/._Pets.de-en.de": "\0"})


def zstandard_table(folder, pairs):
    (folder / "c.tsv.zst").write_bytes(zstd.compress("".join(f"{de}\t{en}\n" for de, en in pairs).encode()))
    return str(folder / "c.tsv.zst")


def wmt(folder, pairs):
    de, en = (
        "".join(f'<seg id="{number}">{escape(text)}</seg>' for number, text in enumerate(side, 1))
        for side in zip(*pairs, strict=True)
    )
    texts = f'<src lang="de"><p>{de}</p></src><ref lang="en" translator="A"><p>{en}</p></ref>'
    return write(folder / "c.xml", f'<dataset><collection><doc>{texts}<hyp lang="en"/></doc></collection></dataset>')


def segments(folder, pairs, names, spell):
    for side, name in enumerate(names):
        body = "".join(f'<seg id="1">\n {spell(pair[side])} </seg>\n' for pair in pairs)
        write(folder / name, f'<srcset><DOC sysid="x">\n<title>T</title>\n{body}</DOC></srcset>\n')
    return str(folder / "c")


WRITERS = {
    "prefix": prefix,
    "prefix from Windows": lambda folder, pairs: prefix(folder, pairs, end=" \r\n", encoding="utf-8-sig"),
    "decomposed targets": lambda folder, pairs: prefix(
        folder, [(de, unicodedata.normalize("NFD", en)) for de, en in pairs]
    ),
    "compressed prefix": compressed_prefix,
    "tsv": lambda folder, pairs: tsv(folder / "c.tsv", pairs),
    "tsv with a title": lambda folder, pairs: tsv(folder / "c.txt", [["My corpus"], [], *pairs, ["", ""]]),
    "tsv with a header": lambda folder, pairs: tsv(folder / "c.tsv", [("EN", "DE"), *(p[::-1] for p in pairs)]),
    "tsv from a spreadsheet": lambda folder, pairs: table(
        folder / "c.tsv", [("de", "en"), *((de.replace(" ", "\n", 1), en) for de, en in pairs)], delimiter="\t"
    ),
    "csv": lambda folder, pairs: table(folder / "c.csv", pairs),
    "csv with semicolons": lambda folder, pairs: table(folder / "c.csv", pairs, delimiter=";"),
    "csv from a spreadsheet": lambda folder, pairs: table(
        folder / "C.CSV",
        [("", "Export", "Monday"), (), ("", "Deutsch", " Englisch "), *(("", *p) for p in pairs), ("", "", "")],
        "utf-8-sig",
        delimiter=";",
    ),
    "jsonl": lambda folder, pairs: write(
        folder / "c.jsonl", "\r\n\r\n".join(json.dumps({"translation": {"en": e, "de": d}}) for d, e in pairs)
    ),
    "json": lambda folder, pairs: write(
        folder / "c.json", json.dumps([{"Source": d, "Target": e} for d, e in pairs], indent=2), "utf-8-sig"
    ),
    "parquet": parquet,
    "tmx": tmx,
    "xliff": xliff,
    "xliff 2": reversed_xliff2,
    "wmt": wmt,
    "opus": opus_download,
    "zipped table": lambda folder, pairs: archive(
        folder / "c.zip", {"readme.txt": "About", "pets/c.tsv": "".join(f"{de}\t{en}\n" for de, en in pairs)}
    ),
    "zstandard": zstandard_table,
    "xlsx": lambda folder, pairs: workbook(
        folder / "c.xlsx", Blank=[], Notes=[["Read me"]], Pets=[["Pets"], [], ["de", "en"], *pairs]
    ),
    "Excel's Unicode text": lambda folder, pairs: table(folder / "c.txt", pairs, "utf-16", delimiter="\t"),
    "English first, without a header": lambda folder, pairs: tsv(folder / "c.tsv", [pair[::-1] for pair in pairs]),
    "roles the other way round": lambda folder, pairs: table(
        folder / "c.csv", [("source", "target"), *(pair[::-1] for pair in pairs)]
    ),
    "sgml": lambda folder, pairs: segments(folder, pairs, ["c-src.de.sgm", "c-ref.en.sgm"], str),
    "xml": lambda folder, pairs: segments(folder, pairs, ["c.de.xml", "c.en.xml"], escape),
}


class ByteTokenizer:
    """A token a byte. Its fingerprint is a checksum of the text that it was learnt from."""

    source_size = target_size = 256

    def __init__(self, fingerprint="given"):
        self.fingerprint = fingerprint

    def encode_source(self, lines):
        return [list(line.encode()) for line in lines]

    def word_counts_source(self, rows):
        return [row.count(ord(" ")) + 1 for row in rows]

    encode_target, word_counts_target = encode_source, word_counts_source

    def save(self, folder):
        (folder / "name").write_text(self.fingerprint)


def byte_recipe(lessons=None, key="bytes"):
    """Appends the pairs of each learning to `lessons`."""

    def learn(pairs):
        seen = list(pairs())
        if lessons is not None:
            lessons.append(seen)
        return ByteTokenizer(str(zlib.crc32(repr(seen).encode())))

    return TokenizerRecipe(key, learn, lambda folder: ByteTokenizer((folder / "name").read_text()))
