"""Phrases for messages. It imports nothing, since urgent commands need it before they act."""

from collections.abc import Iterable


def listing(names: Iterable[object], most: int = 12) -> str:
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
