"""What the manual says to do with a running fleet, on the demo's."""

import pytest

from tests.lab.driving import CHECKOUT, Site, undisturbed_marks
from tests.manual.pages import name_of, pages_with, saved_file, script

pytestmark = [pytest.mark.lab, pytest.mark.usefixtures("demo")]


@pytest.mark.parametrize("page", pages_with("sh lab"), ids=name_of)
def test_a_pages_commands_run(page):
    Site(CHECKOUT).succeed("bash", "-c", script(page, "sh lab"))


def test_the_roles_agree_with_site_yml_in_someone_elses_play(tmp_path):
    (tmp_path / "driver.yml").write_text(saved_file("docs/reference/collection.md", "driver.yml"))
    before = undisturbed_marks("node01")
    run = Site(CHECKOUT).succeed("ansible-playbook", tmp_path / "driver.yml", "--limit", "node01*")
    assert "The loaded module, the one on disk and nvidia-smi agree" in run.output
    assert run.changes == {}
    assert undisturbed_marks("node01") == before
