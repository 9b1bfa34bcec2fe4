import ast
import sys
from pathlib import Path

import qual

LIBRARIES = {"jinja2", "markupsafe", "numpy", "pydantic", "pynvml", "rich", "typer", "yaml"}
GPU_EXTRA = {"cuda", "nvmath"}


def test_qual_needs_nothing_of_the_fleets():
    imported = set()
    for path in Path(qual.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)

    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {
        "qual",
        *LIBRARIES,
        *GPU_EXTRA,
    }
