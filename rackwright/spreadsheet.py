"""The text and cells of a CSV file, as spreadsheets save it."""

import re
import unicodedata

from qual.errors import InputError
from qual.user_files import decode

DELIMITERS = ",;\t|"
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAVE_AS = 'In the spreadsheet, save it as "CSV UTF-8", and name that file.'


def sheet_text(content: bytes, place: object) -> str:
    if content.startswith(_WORKBOOK_STARTS):
        raise InputError(f"{place}: it is a workbook (.xlsx, .xls, .ods or .numbers), not CSV. {_SAVE_AS}")
    try:
        text = decode(content, place)
    except InputError:  # Excel's plain "CSV"
        text = content.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"{place}: it is not text in UTF-8, UTF-16 or Windows-1252. {_SAVE_AS}")
    return text


def tidy(cell: str) -> str:
    """As it looks: without the invisible characters and odd spaces that pasting brings along."""
    if not cell.isascii():
        cell = "".join(each for each in cell if unicodedata.category(each) != "Cf")
        cell = unicodedata.normalize("NFKC", re.sub("[\u2010\u2011]", "-", cell))
    # Both forms make a spreadsheet keep a cell such as 007 as text.
    return re.sub(r"""^="(.*)"$|^'(?!.*'$)(.*)""", r"\1\2", " ".join(cell.split()))
