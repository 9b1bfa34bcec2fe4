"""The one limit that comes from a report and not from arithmetic. docs/reference/fit.md gives the reasons."""

from rackwright.serving.fit.cards import GIB, Card

REPORTED_CONTEXT_TOKENS = 4096
REPORT = (
    "On the reference rack, four RTX 4090s did not run a 72B vision model in 4 bits beyond about 4K tokens. "
    "The cause is not known, so models as large, on cards no larger, are held to that."
)


def is_held_to_report(vision_parameters: int, card: Card, count: int) -> bool:
    """Only what has no more room than the reported case, in any respect."""
    return vision_parameters >= 70e9 and card.memory_bytes <= 24 * GIB and count <= 4
