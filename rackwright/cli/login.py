"""The options with which `drift` and `discover` log in to nodes. They are named as Ansible's are."""

import getpass
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from qual.errors import InputError
from qual.progress import progress

TIMEOUT_SECONDS = 30

UserOption = Annotated[
    str | None,
    typer.Option("--user", "-u", metavar="NAME", help="The login for hosts that have no ansible_user."),
]
AskPassOption = Annotated[bool, typer.Option("--ask-pass", "-k", help="Ask for the SSH password.")]
AskBecomePassOption = Annotated[
    bool, typer.Option("--ask-become-pass", "-K", help="Ask for sudo's password.")
]
AskVaultPassOption = Annotated[
    bool, typer.Option("--ask-vault-pass", "-J", help="Ask for the password of the inventory's vault.")
]
VaultFileOption = Annotated[
    Path | None,
    typer.Option(
        "--vault-password-file",
        metavar="FILE",
        exists=True,
        dir_okay=False,
        help="Read the vault's password from this file.",
    ),
]
TimeoutOption = Annotated[
    int, typer.Option("--timeout", metavar="SECONDS", min=1, max=3600, help="How long a node may take.")
]


def login_options(user: str | None, ask_pass: bool, ask_become_pass: bool) -> list[str]:
    """For Ansible, which asks for the passwords itself."""
    options = {f"--user={user}": user, "--ask-pass": ask_pass, "--ask-become-pass": ask_become_pass}
    return [option for option, is_given in options.items() if is_given]


def progress_unless_asked(doing: str, options: Sequence[str]) -> AbstractContextManager[object]:
    """The changing line would wipe out Ansible's prompt for a password. Call it inside `vault_opened`."""
    from ansible import constants

    asks = (constants.DEFAULT_ASK_PASS, constants.DEFAULT_BECOME_ASK_PASS, constants.DEFAULT_ASK_VAULT_PASS)
    is_asked = any(asks) or any(option.startswith("--ask-") for option in options)
    return nullcontext() if is_asked else progress(doing)


@contextmanager
def vault_opened(ask: bool, password_file: Path | None) -> Iterator[None]:
    """Import Ansible only inside this: it reads the environment once, and so do its child processes."""
    with ExitStack() as stack:
        if ask:
            try:
                password = getpass.getpass("Vault password: ")
            except EOFError:
                raise InputError(
                    "--ask-vault-pass: no password was typed. Use --vault-password-file."
                ) from None
            # Only this user can read it, and the runtime folder is in memory.
            folder = os.environ.get("XDG_RUNTIME_DIR", "")
            file = stack.enter_context(
                tempfile.NamedTemporaryFile("w", dir=folder if os.access(folder, os.W_OK) else None)
            )
            print(password, file=file, flush=True)
            password_file = Path(file.name)
        if password_file:
            os.environ["ANSIBLE_VAULT_PASSWORD_FILE"] = str(password_file.absolute())
        yield
