"""What a comparison finds."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

from rackwright.provision.state import NodeState

Result = Literal["same", "drift", "unmeasured"]


@dataclass(frozen=True)
class Difference:
    topic: str
    expected: str
    found: str
    cure: str


@dataclass(frozen=True)
class Unread:
    topic: str
    detail: str  # cause and cure


@dataclass(frozen=True)
class Note:
    """Worth knowing, and no drift."""

    text: str


Finding = Difference | Unread | Note


@dataclass(frozen=True)
class NodeDrift:
    differences: list[Difference]
    unread: list[Unread]
    notes: list[str]

    @classmethod
    def of(cls, findings: Iterable[Finding]) -> Self:
        found = list(findings)
        return cls(
            [each for each in found if isinstance(each, Difference)],
            [each for each in found if isinstance(each, Unread)],
            [each.text for each in found if isinstance(each, Note)],
        )

    @property
    def result(self) -> Result:
        return "drift" if self.differences else "unmeasured" if self.unread else "same"


def is_untouched(node: NodeState) -> bool:
    """Then all of it differs, and one line says that better than twelve."""
    return not (node.pins or node.release or node.stored_share or node.qualified_as or node.in_service)


def run_site(name: str) -> str:
    return f"ansible-playbook site.yml --limit {name}"


def run_upgrade(name: str) -> str:
    return f"ansible-playbook playbooks/upgrade.yml --limit {name}"
