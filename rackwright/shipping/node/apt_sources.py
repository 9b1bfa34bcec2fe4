"""Apt, without the site's mirrors, proxies and logins."""

import re
from collections.abc import Iterator
from pathlib import Path

from rackwright.shipping.node.machine import Machine, read, rewrite
from rackwright.shipping.records import SiteMarks

_URL = re.compile(r"[\w+]+://(?P<login>[^/\s]*@)?(?P<host>[^/:\s]*)")
_IN_USE = re.compile(r"^\s*(deb\s|URIs:)", re.MULTILINE | re.IGNORECASE)
_PROXY = re.compile(r'^[^\n"]*proxy[^\n"]*"[^"\n]*://[^\n]*\n?', re.MULTILINE | re.IGNORECASE)


def source_files(machine: Machine) -> Iterator[Path]:
    """With the copies that installers and editors leave beside them."""
    return (
        path
        for path in machine.matching("/etc/apt/sources.list*", "/etc/apt/sources.list.d/*")
        if path.is_file()
    )


def is_private(entry: str, marks: SiteMarks) -> bool:
    return any(
        url["login"] or not marks.is_public(url["host"]) for url in _URL.finditer(entry) if url["host"]
    )


def has_a_source(machine: Machine) -> bool:
    files = [machine.path("/etc/apt/sources.list"), *machine.path("/etc/apt/sources.list.d").glob("*")]
    return any(_IN_USE.search(read(path)) for path in files if path.suffix in (".list", ".sources"))


def clear_apt(machine: Machine, marks: SiteMarks) -> None:
    machine.remove(
        *("/etc/apt/auth.conf", "/etc/apt/auth.conf.d/*"),
        *("/etc/apt/sources.list.d/rackwright-*", "/usr/share/keyrings/rackwright-*"),
        *("/var/lib/apt/lists/*_*", "/var/lib/apt/lists/partial/*", "/var/cache/apt/*.bin"),
    )
    for path in source_files(machine):
        if is_private(text := read(path), marks):
            if rest := _without_private_entries(text, marks):
                rewrite(path, rest)
            else:
                path.unlink()
    for path in machine.matching("/etc/apt/apt.conf", "/etc/apt/apt.conf.d/*"):
        if _PROXY.search(text := read(path)):
            rewrite(path, _PROXY.sub("", text))
    _give_it_the_distributions_own(machine)
    in_use = "".join(map(read, machine.path("/etc/apt").glob("sources.list*"))) + "".join(
        map(read, machine.path("/etc/apt/sources.list.d").glob("*"))
    )
    for path in machine.matching("/etc/apt/keyrings/*"):
        if machine.place(path) not in in_use and path.is_file():
            path.unlink()


def _without_private_entries(text: str, marks: SiteMarks) -> str:
    """An entry is a line, or in the deb822 format a paragraph."""
    if not re.search(r"^URIs:", text, re.MULTILINE | re.IGNORECASE):
        return "".join(line for line in text.splitlines(keepends=True) if not is_private(line, marks))
    uncommented = re.sub(r"^#.*\n?", "", text, flags=re.MULTILINE)
    entries = (entry.strip() for entry in re.split(r"\n\s*\n", uncommented))
    return "\n".join(f"{entry}\n" for entry in entries if entry and not is_private(entry, marks))


def _give_it_the_distributions_own(machine: Machine) -> None:
    """Apt's package has them as an example."""
    if not has_a_source(machine):
        for example in machine.matching("/usr/share/doc/apt/examples/*.sources"):
            rewrite(machine.path("/etc/apt/sources.list.d") / example.name, read(example))
