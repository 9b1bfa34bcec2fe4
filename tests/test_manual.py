"""The manual's commands run, and what it names exists. tests/manual/pages.py has the kinds of block."""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from qual.cli import app as qual_app
from rackwright.cache import cache_folder
from rackwright.cli.app import app as rackwright_app
from rackwright.site.folder import create_site_folder
from tests.manual.pages import CHECKOUT, PAGES, blocks, name_of, pages_with, prose, script

ON_SIMULATED_CARDS = """
qual() {
    if [ "$1" = run ]; then rackwright lab exec --node ~/cards.yml -- qual "$@"; else command qual "$@"; fi
}
"""
COMMAND = re.compile(
    r"(?:^|[|;&(] *|sudo |-- )((?:rackwright|qual|ansible-playbook) [^|;&#)\n]*)", re.MULTILINE
)


def run_in_new_site(text, home):
    create_site_folder(home / "site")
    (home / "cards.yml").write_text("gpus: [{model: rtx4090}, {model: rtx4090}]\n")
    (home / "site/docs").mkdir()
    for example in (CHECKOUT / "docs").glob("*.yml"):
        shutil.copy(example, home / "site/docs")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("ANSIBLE_")} | {
        "HOME": str(home),
        "XDG_CACHE_HOME": str(cache_folder().parent),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    command = ["bash", "-c", ON_SIMULATED_CARDS + text]
    return subprocess.run(
        command, cwd=home / "site", env=environment, input="", capture_output=True, text=True
    )


@pytest.mark.slow
@pytest.mark.parametrize("page", pages_with("sh"), ids=name_of)
def test_a_pages_commands_run(page, tmp_path):
    run = run_in_new_site(script(page, "sh"), tmp_path)
    assert run.returncode == 0, run.stdout[-2000:] + run.stderr[-2000:]


@pytest.mark.parametrize(
    ("lines", "passes"),
    [
        ("false\ntrue", False),
        ("false  # exits 1", True),
        ("true  # exits 1", False),
        ("false # exits 2", False),
    ],
)
def test_a_command_that_exits_otherwise_than_the_page_says_is_noticed(lines, passes, tmp_path):
    (tmp_path / "page.md").write_text(f"```sh\n{lines}\n```\n")
    assert (run_in_new_site(script(tmp_path / "page.md", "sh"), tmp_path).returncode == 0) == passes


@functools.cache
def variables():
    specs = (yaml.safe_load(file.read_text()) for file in CHECKOUT.glob("roles/*/meta/argument_specs.yml"))
    return {
        name for spec in specs for each in spec["argument_specs"].values() for name in each.get("options", ())
    }


def unknown_in_playbook_command(words):
    for word in words:
        playbook = re.fullmatch(r"(?:playbooks/|rackwright\.fleet\.)(\w+)(?:\.yml)?", word)
        if playbook and playbook[1].islower() and not (CHECKOUT / f"playbooks/{playbook[1]}.yml").exists():
            yield word
        if (name := re.match(r"([a-z]\w+)=", word)) and name[1] not in variables():
            yield name[1]


@functools.cache
def program(name):
    return typer.main.get_command({"qual": qual_app, "rackwright": rackwright_app}[name])


def unknown_words(line):
    name, *words = line.split(" -- ")[0].split()
    if name == "ansible-playbook":
        return list(unknown_in_playbook_command(words))
    command = program(name)
    while words and hasattr(command, "get_command") and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        if not (command := command.get_command(None, words[0])):
            return words[:1]
        words.pop(0)
    flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    return [
        word for word in words if re.fullmatch(r"--?[a-z][\w-]*", word) and word not in {*flags, "--help"}
    ]


@pytest.mark.parametrize(
    ("line", "unknown"),
    [
        ("rackwright power why node01 2 --json", []),
        ("rackwright power whence", ["whence"]),
        ("qual run --quickly", ["--quickly"]),
        (
            "ansible-playbook playbooks/grow.yml -e qualify_agian=true",
            ["playbooks/grow.yml", "qualify_agian"],
        ),
    ],
)
def test_a_name_that_does_not_exist_is_noticed(line, unknown):
    assert unknown_words(line) == unknown


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_command_flag_and_variable_that_a_page_names_exists(page):
    shell = [block.text.replace("\\\n", " ") for block in blocks(page) if block.kind.split()[:1] == ["sh"]]
    texts = [*shell, *(" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page)))]
    lines = [line for text in texts for line in COMMAND.findall(text)]
    assert {line: unknown for line in lines if (unknown := unknown_words(line))} == {}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_command_escapes_these_tests(page):
    assert re.findall(r"^ {4,}(?:rackwright|qual|ansible-playbook) .*", prose(page), re.MULTILINE) == []
    for block in blocks(page):
        assert block.kind in ("sh", "sh lab", "sh site") or not re.match(r"$|sh|bash|console", block.kind)


def leads_somewhere(link, folder):
    name, _, anchor = link.partition("#")
    if not (folder / name).exists() or not anchor:
        return (folder / name).exists()
    headings = re.findall(r"^#+ (.*)", prose(folder / name), re.MULTILINE)
    return anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    links = [page.name + link if link.startswith("#") else link for link in links]
    assert [link for link in links if not leads_somewhere(link, page.parent)] == []


def test_every_page_that_a_message_or_comment_names_exists():
    folders = ("qual", "rackwright", "roles", "plugins", "playbooks", "inventory", "scripts", "benchmarks")
    files = [file for folder in folders for file in (CHECKOUT / folder).rglob("*") if file.is_file()]
    texts = (file.read_text(errors="replace") for file in files if file.suffix != ".pyc")
    named = {link for text in texts for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", text)}
    assert named
    assert [link for link in named if not leads_somewhere(link, CHECKOUT)] == []
