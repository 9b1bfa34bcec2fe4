"""The two ways in which a model's description can fall short."""


class BadDescriptionError(Exception):
    """config.json or the GGUF header is wrong. The text is the key and the cause."""


class CannotSizeError(Exception):
    """The model may be sound, but its memory cannot be worked out. The text says why."""
