"""Strategies that spoil a good text or document a little, which gets deeper than noise does."""

import copy

from hypothesis import strategies as st

ODD_VALUES = st.sampled_from(
    [
        *(None, True, "", " ", "x", "\x1b[2J", "<script>", "é" * 300, [], {}, [0], ["x"], {"x": 1}),
        *(0, 1, -1, 2, 7, 10**9, 2**64, 10**400, -(10**400), 0.5, -0.5, 1e-320, 1e-300, 1e308, -1e308),
        *("0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "2026-05-01T00:00:00"),
    ]
)
YAML_PIECES = [
    *("\n", "\r\n", "\t", "  ", ": ", "- ", "? ", ",", "[", "]", "{", "}", "'", '"', "#", "|", "---\n", "\\"),
    *("&a ", "*a", "<<: ", "!!bool ", "!!int ", "!!float ", "!!timestamp ", "!!binary ", "!!set ", "!x "),
    *("~", "yes", ".nan", ".inf", "0x", "0_", "1:30", "2026-13-45", "9" * 400, "\0", "\xa0", '"\\U99999999"'),
]


@st.composite
def spoilt_text(draw, texts, pieces):
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(0, 4))):
        start = draw(st.integers(0, len(text)))
        piece = draw(st.sampled_from(pieces) | st.text(max_size=4))
        text = text[:start] + piece + text[start + draw(st.integers(0, 12)) :]
    return text


def places_in(document, path=()):
    """Of a long list, only the first entries."""
    if isinstance(document, dict | list):
        for key in document if isinstance(document, dict) else range(min(2, len(document))):
            yield (*path, key)
            yield from places_in(document[key], (*path, key))


def with_value(document, path, value):
    """A copy. A place that an earlier change has taken away is left alone."""
    if not path:
        return value
    try:
        changed = copy.copy(document)
        changed[path[0]] = with_value(document[path[0]], path[1:], value)
    except (LookupError, TypeError):
        return document
    return changed


def spoilt_document(document):
    def spoil(changes):
        result = document
        for path, value in changes:
            result = with_value(result, path, value)
        return result

    change = st.tuples(st.sampled_from(list(places_in(document))), ODD_VALUES)
    return st.lists(change, min_size=1, max_size=2).map(spoil)
