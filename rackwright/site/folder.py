"""A new site's folder, in which `ansible-playbook site.yml` works."""

import configparser
import io
from pathlib import Path

from qual.errors import InputError
from rackwright.collection import collection_root, collections_path

_JOBS = {
    "install_os": "Install Ubuntu on the named machines",
    "upgrade": "Move driver, kernel and toolkit to the inventory's versions",
    "extras": "Keep the researchers' accounts, NAS mounts and CUDA toolkit",
    "backup": "Back up the controller's state and the site CA",
    "restore": "Restore the controller's state and the site CA",
    "retire": "Take the named nodes out of the fleet",
    "reinstate": "Let the named retired nodes join again",
    "undrain": "End a drain that an interrupted run left behind",
    "ship": "Provision and soak the named nodes for a buyer",
}


def create_site_folder(folder: Path) -> list[Path]:
    """Returns the files that it wrote. It overwrites none."""
    files = {folder / name: text for name, text in _site_files().items()}
    if taken := [str(path) for path in files if path.exists()]:
        raise InputError(f"{', '.join(taken)}: already there, so nothing was written. Name a new folder.")
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Name another folder.") from None
    return list(files)


def _site_files() -> dict[Path, str]:
    example = collection_root() / "inventory/example"
    return {
        Path("ansible.cfg"): _ansible_settings(),
        Path("site.yml"): (collection_root() / "site.yml").read_text(),
        **{
            Path(f"playbooks/{job}.yml"): (
                f"---\n- name: {title}\n  ansible.builtin.import_playbook: rackwright.fleet.{job}\n"
            )
            for job, title in _JOBS.items()
        },
        **{
            "inventory" / file.relative_to(example): file.read_text()
            for file in sorted(example.rglob("*.yml"))
        },
    }


def _ansible_settings() -> str:
    settings = configparser.ConfigParser(interpolation=None)
    settings.read(collection_root() / "ansible.cfg")
    settings["defaults"]["inventory"] = "inventory"
    if collections_path().name == "collections":
        settings["defaults"]["collections_path"] = str(collections_path())
    else:
        # Ansible finds an installed collection by itself, so the folder works on any machine.
        del settings["defaults"]["collections_path"]
    text = io.StringIO()
    settings.write(text)
    return text.getvalue()
