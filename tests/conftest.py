import os
import shlex
import shutil
import socket
import subprocess

import pytest


@pytest.fixture(autouse=True, scope="session")
def _apart_from_this_machine(tmp_path_factory):
    """No test reads this machine's kernel log or disks, asks its agent, or leaves state behind."""
    folder = tmp_path_factory.mktemp("no-machine")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QUAL_HOST_ROOT", str(folder))
        patch.setenv("QUAL_STATE_DIR", str(folder / "state"))
        patch.setenv("QUAL_AGENT_SOCKET", str(folder / "no-agent/limits.sock"))
        yield


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(autouse=True, scope="module")
def _proxy_sockets(request):
    """Real sockets for paramiko, whose ProxyCommand spins on a core forever once its machine is gone."""
    processes = []

    def connect(command):
        ours, theirs = socket.socketpair()
        with theirs:
            words = shlex.split(command)
            processes.append(subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=subprocess.DEVNULL))
        return ours

    with pytest.MonkeyPatch.context() as patch:
        if request.node.get_closest_marker("lab"):
            patch.setattr("paramiko.ProxyCommand", connect)
        yield
    for process in processes:
        process.kill()
        process.wait()
