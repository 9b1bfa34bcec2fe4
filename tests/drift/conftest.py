import pytest


@pytest.fixture
def write_site(tmp_path):
    def write(hosts, shared=""):
        (tmp_path / "inventory/group_vars").mkdir(parents=True)
        (tmp_path / "inventory/hosts.yml").write_text(hosts)
        (tmp_path / "inventory/group_vars/all.yml").write_text(shared)
        return tmp_path / "inventory"

    return write
