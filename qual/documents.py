"""Parse the YAML and JSON that people type. Both parsers would silently keep the last of two equal keys."""

import json
from collections import Counter
from typing import Any

import yaml

from qual.errors import InputError

_MOST_DIGITS = 100  # Python can neither print an integer of any length, nor make a float of it
_TOO_LONG = f"a number has more than {_MOST_DIGITS} digits"


class DocumentError(InputError):
    """Its text is `source:line: cause.`, without the line where none is known."""


class _UniqueKeyLoader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        mapping = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in mapping.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return mapping

    def construct_short_int(self, node: yaml.ScalarNode) -> int:
        if len(self.construct_scalar(node)) > _MOST_DIGITS:
            raise yaml.MarkedYAMLError(problem=_TOO_LONG, problem_mark=node.start_mark)
        return self.construct_yaml_int(node)


_UniqueKeyLoader.add_constructor("tag:yaml.org,2002:int", _UniqueKeyLoader.construct_short_int)


def parse_yaml(content: bytes, source: str) -> object:
    try:
        return yaml.load(content, _UniqueKeyLoader)
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        cure = " The file has non-breaking spaces: retype them." if "\xa0".encode() in content else ""
        raise DocumentError(f"{source}{line}: not valid YAML: {error.problem}.{cure}") from None
    except yaml.YAMLError:
        raise DocumentError(f"{source}: not UTF-8 text. Save it as UTF-8.") from None
    except (RecursionError, ValueError) as error:
        raise DocumentError(f"{source}: not valid YAML: {error}.") from None
    except (AttributeError, LookupError, OverflowError):  # PyYAML lets these through
        cause = "a value does not fit its !!tag or \\escape. Put it in single quotes"
        raise DocumentError(f"{source}: not valid YAML: {cause}.") from None


def parse_json_or_yaml(content: bytes, source: str) -> object:
    def unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise DocumentError(f"{source}: {key!r} is given twice.")
        return dict(pairs)

    def short_int(digits: str) -> int:
        if len(digits) > _MOST_DIGITS:
            raise DocumentError(f"{source}: {_TOO_LONG}.")
        return int(digits)

    try:  # first, since JSON may be indented with tabs and YAML may not
        return json.loads(content, object_pairs_hook=unique, parse_int=short_int)
    except (RecursionError, ValueError):
        return parse_yaml(content, source)
