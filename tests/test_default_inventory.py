import configparser

import pytest

from rackwright.lab.default_inventory import give_back, lend
from rackwright.site.folder import create_site_folder


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_site_folder_uses_the_lab_and_then_has_its_own_settings_back(ending, tmp_path):
    create_site_folder(tmp_path)
    file = tmp_path / "ansible.cfg"
    file.write_bytes(before := (b"# caf\xe9\n" + file.read_bytes()).replace(b"\n", ending))
    assert lend(tmp_path / ".lab")
    assert lend(tmp_path / ".lab")
    settings = configparser.ConfigParser()
    settings.read(file, encoding="latin-1")
    assert settings["defaults"]["inventory"] == ".lab"
    give_back(tmp_path / ".lab")
    assert file.read_bytes() == before


def test_a_folder_without_settings_gets_none(tmp_path):
    assert not lend(tmp_path / ".lab")
    give_back(tmp_path / ".lab")
    assert list(tmp_path.iterdir()) == []
