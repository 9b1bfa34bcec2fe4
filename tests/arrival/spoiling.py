"""Sound files with a few pieces put in or cut out, which reach further into a parser than random bytes do."""

from hypothesis import strategies as st

_PIECES = [
    *"\n\r\t ,;|:\"'#-.[]{}&*!?%=\\\0\x1b\x85\xa0\u2028\ufeff²٣",
    *(
        "0",
        "-1",
        "1e400",
        "nan",
        "9" * 30,
        "9" * 5000,
        "null",
        "---\n",
        "<<: ",
        "&x ",
        "*x",
        "\\ud800",
        "sep=",
    ),
]


@st.composite
def spoilt(draw, *texts, pieces=()):
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(0, 3))):
        at, cut = draw(st.integers(0, len(text))), draw(st.sampled_from([0, 0, 1, 1, 2, 5, 20]))
        text = (
            text[:at]
            + draw(st.sampled_from(["", *pieces, *_PIECES]) | st.text(max_size=3))
            + text[at + cut :]
        )
    return text


def saved(texts):
    encodings = st.sampled_from(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"])
    encoded = st.builds(lambda text, encoding: text.encode(encoding, "replace"), texts, encodings)
    return st.one_of(encoded, encoded.map(lambda content: content[:-1]), st.binary(max_size=40))
