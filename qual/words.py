"""Counts, sizes and safe text. It imports nothing, since urgent commands need it before they act."""


def printable(text: str) -> str:
    """Words from users, nodes and their processes must not steer the terminal, or end a comment."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else " " if each.isspace() else "?" for each in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def binary_size(size_bytes: int) -> str:
    for shift, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size_bytes >> shift:
            return f"{size_bytes / (1 << shift):.4g} {unit}"
    return counted(size_bytes, "byte")
