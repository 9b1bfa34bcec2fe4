"""What the controller's and the agent's commands share.

They use argparse and import late, because a playbook run starts them many times on every node.
"""

import argparse
import json
import logging
import math
import os
import socket
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from qual.errors import InputError, RackwrightError

MAX_WAIT_SECONDS = 3600

Handler = Callable[[argparse.Namespace], int | None]


class CommandLine:
    def __init__(self, program: str, description: str, example: str, folders: Mapping[str, str]) -> None:
        self._folders = folders
        self._parser = argparse.ArgumentParser(
            program, description=description, epilog=f"Example: {program} {example}"
        )
        for option, default in folders.items():
            self._parser.add_argument(option, default=default, **_folder_option(option, default))
        self._commands = self._parser.add_subparsers(required=True, metavar="COMMAND")

    def add(self, example: str, handler: Handler) -> argparse.ArgumentParser:
        """The command is named by the first word of its example, and described by its handler."""
        command = self._commands.add_parser(
            example.split()[0],
            help=(handler.__doc__ or "").partition("\n")[0],
            description=handler.__doc__,
            epilog=f"Example: {self._parser.prog} {example}",
        )
        for option, default in self._folders.items():
            command.add_argument(option, default=argparse.SUPPRESS, **_folder_option(option, default))
        command.set_defaults(handler=handler)
        return command

    def run(self) -> NoReturn:
        arguments = self._parser.parse_args()
        logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
        try:
            sys.exit(arguments.handler(arguments))
        except RackwrightError as error:
            print(error, file=sys.stderr)
            sys.exit(error.exit_code)
        except OSError as error:
            print(f"{error}. Check the path, its owner and the free space, or run as root.", file=sys.stderr)
            sys.exit(InputError.exit_code)


def _folder_option(option: str, default: str) -> dict[str, Any]:
    kind = option.removeprefix("--").removesuffix("-dir")
    return {"type": Path, "metavar": "DIR", "help": f"the {kind} folder (default: {default})"}


def seconds(text: str) -> float:
    value = float(text)
    if math.isnan(value) or not 0 <= value <= MAX_WAIT_SECONDS:
        raise argparse.ArgumentTypeError(f"must be from 0 to {MAX_WAIT_SECONDS} seconds")
    return value


def print_json(answer: Mapping[str, Any]) -> None:
    print(json.dumps(answer))


def notify_systemd(message: str) -> None:
    """sd_notify(3). Does nothing outside a unit, and a busy or absent listener never stops the caller."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.setblocking(False)
            channel.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)
