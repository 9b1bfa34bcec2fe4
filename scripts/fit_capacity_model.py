"""Fit the capacity model to public measurements again. docs/reference/capacity-model.md names the files.

Example: .venv/bin/python scripts/fit_capacity_model.py ~/power-curves
"""

import argparse
from pathlib import Path

from rackwright.capacity.model.fitting.whole import fitted_json

PARAMETERS = Path(__file__).parents[1] / "rackwright/capacity/model/parameters.json"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="holds the four CSV files")
    parser.add_argument("--out", type=Path, default=PARAMETERS, help="default: the package's own file")
    arguments = parser.parse_args()
    try:
        arguments.out.write_text(fitted_json(arguments.folder), encoding="utf-8")
    except OSError as error:
        parser.error(f"{error.filename}: {error.strerror}.")
    except (KeyError, ValueError) as error:
        parser.error(
            f"{arguments.folder}: a file is malformed ({error!r}). See docs/reference/capacity-model.md."
        )


if __name__ == "__main__":
    main()
