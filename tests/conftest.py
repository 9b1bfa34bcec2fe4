import os
import shutil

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
