"""The pattern that every command follows. docs/reference/commands.md states it."""

import os
import re
import subprocess
import sys
from collections import defaultdict
from enum import EnumType
from importlib import metadata
from pathlib import Path

import pytest
import typer

from qual.cli import app as qual_app
from rackwright.cli.app import app as rackwright_app

PROGRAMS = Path(sys.executable).parent
UNIT_BY_ENDING = {"seconds": "SECONDS", "hours": "HOURS", "percent": "PERCENT", "watts": "WATTS", "ms": "MS"}
# They serve, run until stopped, or only print a script or what they did.
REPORT_NOTHING = ("rackwright lab", "rackwright init", "rackwright power page", "rackwright schedule run")


def walk(command, name):
    yield name, command
    for word in command.list_commands(None) if hasattr(command, "list_commands") else ():
        yield from walk(command.get_command(None, word), f"{name} {word}")


COMMANDS = {
    **dict(walk(typer.main.get_command(qual_app), "qual")),
    **dict(walk(typer.main.get_command(rackwright_app), "rackwright")),
}


def options(command):
    return [each for each in command.params if each.opts[0].startswith("--")]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_a_short_summary_an_example_and_a_word_on_each_parameter(name):
    command = COMMANDS[name]
    assert " " not in name or len(command.help.partition("\n")[0]) <= 60
    assert re.search(rf"Example: .*{name}", f"{command.help} {command.epilog}")
    assert [each.name for each in command.params if not each.help] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_a_value_is_named_in_full(name):
    for option in options(COMMANDS[name]):
        if not option.is_flag and not isinstance(option.type_descriptor.annotation, EnumType):
            assert option.metavar not in (None, "S", "P", "H", "W", "NUMBER", "COUNT", "FOLDER"), option.opts
            ending = option.opts[0].rpartition("-")[2]
            assert option.metavar == UNIT_BY_ENDING.get(ending, option.metavar), option.opts


def test_a_command_that_reports_takes_json():
    leaves = [name for name, command in COMMANDS.items() if not hasattr(command, "list_commands")]
    without = [name for name in leaves if not any("--json" in each.opts for each in COMMANDS[name].params)]
    assert [name for name in without if not name.startswith(REPORT_NOTHING)] == ["rackwright schedule sbatch"]


def test_a_flag_takes_one_kind_of_value_everywhere():
    kinds = defaultdict(set)
    for name, command in COMMANDS.items():
        for option in () if name.startswith("rackwright lab") else options(command):
            for flag in option.opts:
                kinds[flag].add(re.sub(r"[|[].*", "", option.metavar or ""))
    assert {flag: each for flag, each in kinds.items() if len(each) > 1} == {}


def in_bash(script):
    environment = os.environ | {"PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
    # Not the last command: bash would give its process to the program, which finds its shell by its parent.
    command = ["bash", "-c", f"{script}; exit $?"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("rackwright sch", ["schedule"]),
        ("rackwright power emergency ", ["enter", "leave"]),
        ("rackwright schedule plan --pol", ["--policy"]),
        ("rackwright schedule plan --policy gr", ["greedy"]),
        ("rackwright fit --gpu rtx40", ["rtx4090"]),
        ("rackwright init rack --profile rtx4090x", ["rtx4090x4", "rtx4090x8"]),
        ("qual run --level s", ["standard", "soak"]),
    ],
)
def test_bash_completes_commands_flags_and_choices(typed, offered):
    words = typed.split(" ")
    script = f"""
        source <({words[0]} --show-completion)
        COMP_WORDS=({" ".join(map(repr, words))}) COMP_CWORD={len(words) - 1}
        _{words[0]}_completion {words[0]}
        echo "${{COMPREPLY[@]}}" """
    assert in_bash(script).split() == offered


@pytest.mark.parametrize("program", ["qual", "rackwright"])
def test_the_version_is_shown(program):
    assert in_bash(f"{program} --version") == f"{metadata.version('rackwright')}\n"


def test_output_that_cannot_be_written_is_no_failed_check():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as closed_pipe, Path("/dev/full").open("wb") as full_disk:  # noqa: PTH123
        closed, full = (
            subprocess.run([PROGRAMS / "qual", "--version"], stdout=out, stderr=subprocess.PIPE, text=True)
            for out in (closed_pipe, full_disk)
        )
    assert (closed.returncode, closed.stderr) == (141, "")
    assert (full.returncode, full.stderr) == (3, "qual: No space left on device. Mend that, and run again.\n")
