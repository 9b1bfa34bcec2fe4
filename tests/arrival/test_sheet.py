"""CSV as spreadsheets save it."""

import pytest

from qual.errors import InputError
from rackwright.arrival.sheet import parse_sheet

CLEAN = "name,address,profile,group,feed_a,feed_b\nn1,h.invalid,p,Büro,L1,L2\n007,,p,,,\n"
CELLS = [
    {"name": "n1", "address": "h.invalid", "profile": "p", "group": "Büro", "feed_a": "L1", "feed_b": "L2"},
    {"name": "007", "profile": "p"},
]
SAVED = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252 with semicolons": CLEAN.replace(",", ";").encode("cp1252"),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n").encode(),
    "no last line end": CLEAN.rstrip().encode(),
    "sep line": ("sep=:\n" + CLEAN.replace(",", ":")).encode(),
    "titles": ('Order "March,,,\nName,Pat\n,,,\n' + CLEAN).encode(),
    "blank rows and columns": "".join(f",{line},,\n,,,,,,,,\n\n" for line in CLEAN.splitlines()).encode(),
    "header spelling": CLEAN.replace("name,address", " Host Name ,IP (LAN)")
    .replace("feed_a,feed_b", '"Feed\nA",FEED-B')
    .encode(),
    "other columns": CLEAN.replace("name,", "Host,name,")
    .replace("n1,", '"a,\n""b""",n1,')
    .replace("007", ",007")
    .encode(),
    "numbered rows": ("No," + CLEAN.replace("n1", "# 1,n1").replace("007", "# 2,007") + "# a, b\n").encode(),
    "invisible characters": CLEAN.replace("n1", "\u00a0n1\u200b ").replace("L2", "L2\u202f").encode(),
    "decomposed accent": CLEAN.replace("ü", "u\u0308").encode(),
    "quotes and spaces": CLEAN.replace(",p,", ', "p", ').encode(),
    "forced text": CLEAN.replace("007", '"=""007"""').replace("n1", "'n1").encode(),
    "dashes for blanks": CLEAN.replace("007,,p,,,", "007,-,p,N/A,\N{EM DASH},").encode(),
    "short rows": CLEAN.replace("p,,,", "p").encode(),
    "second header, remark and total": (CLEAN + CLEAN.splitlines()[0] + "\n# spare,x\nTotal,2\n").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_it_reads_like_the_clean_file(form):
    sheet = parse_sheet(SAVED[form], "f.csv")
    assert [row.cells for row in sheet.rows] == CELLS
    assert sheet.mistakes == []


def test_lines_are_those_of_the_file_and_other_columns_are_named():
    sheet = parse_sheet(b'Order\r\n\r\nname,Notes\r\na,"two\r\nlines"\r\nb\r\nc,one,more\r\n', "f.csv")
    assert [(row.line, row.name) for row in sheet.rows] == [(4, "a"), (6, "b")]
    assert [each.line for each in sheet.mistakes] == [7]
    assert sheet.ignored_columns == ["Notes"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04\x14\x00", "f.csv: it is a workbook"),
        (b"\x89PNG\r\n\x1a\n\x00\x00", "f.csv: it is not text"),
        (b"", 'no line has a column "name"'),
        (b"n1,h.invalid,p\n", 'no line has a column "name"'),
        (b"name,address\n,\n", "it has 0 rows"),
        (b"name\n" + b"n\n" * 10_001, "it has more than 10,000 rows"),
        (b"name,feed_a,Feed A\nn,L1,L2\n", "f.csv:1: there are two columns 'Feed A'"),
        (b"name,adress\nn,h\n", "f.csv:1: unknown column 'adress'. Did you mean \"address\""),
        (b'name,notes\na,ok\nb,"19 inch\nc,ok\n', "f.csv:3: the row is not valid CSV"),
        (b'name,notes\na,"19 inch\nb,"4U\nc,ok\n', "f.csv:2: the row is not valid CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        parse_sheet(content, "f.csv")
