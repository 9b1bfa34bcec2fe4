"""The manual's pages, and the blocks in them. A block's first line says how it is tested:

sh              runs in a new site folder, with `qual run` on simulated cards
sh lab          runs against the demo's lab
sh site         needs real nodes, minutes or a terminal: only its commands, flags and variables are checked
yaml file=NAME  is saved as NAME for the blocks below it; with add-to=NAME it is appended
"""

import re
import shlex
import textwrap
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
_FENCED = re.compile(r"^ *```(.*)\n((?s:.*?))^ *```$", re.MULTILINE)


@dataclass
class Block:
    kind: str
    text: str


def name_of(page):
    return str(page.relative_to(CHECKOUT))


def blocks(page):
    return [Block(kind.strip(), textwrap.dedent(text)) for kind, text in _FENCED.findall(page.read_text())]


def prose(page):
    return _FENCED.sub("", page.read_text())


def pages_with(kind):
    return [page for page in PAGES if any(block.kind == kind for block in blocks(page))]


def script(page, kind):
    """Stops at the first line that exits otherwise than with 0, or with the N of its `# exits N`."""
    lines = ["set -eo pipefail", "trap 'echo \"This failed: $BASH_COMMAND\" >&2' ERR"]
    for block in blocks(page):
        if block.kind == kind:
            expect = r" && code=0 || code=$?; test $code = \1"
            lines.append(re.sub(r"\s+# exits (\d)\b.*", expect, block.text))
        elif kind == "sh" and (file := re.search(r" (file|add-to)=(\S+)", block.kind)):
            redirect = ">" if file[1] == "file" else ">>"
            lines.append(f"mkdir -p $(dirname {file[2]})")
            lines.append(f"printf %s {shlex.quote(block.text)} {redirect}{file[2]}")
    return "\n".join(lines)


def saved_file(page_name, file_name):
    (text,) = (
        block.text for block in blocks(CHECKOUT / page_name) if block.kind.endswith(f" file={file_name}")
    )
    return text
