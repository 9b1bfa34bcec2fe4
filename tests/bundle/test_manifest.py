"""A manifest of any size and content."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qual.errors import InputError, RackwrightError
from rackwright.bundle.manifest import MANIFEST, MAX_MANIFEST_BYTES, read_manifest
from rackwright.bundle.verify import faults_in
from tests.fuzzing import fuzz

NAMES = st.sampled_from(["indexes/a.txt", "packages/a.deb", "../a", "/etc/passwd", "images/..", "a\n", ""])
ANY = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | NAMES
FILE = st.fixed_dictionaries({"size_bytes": st.integers(), "sha256": st.text(max_size=3)})
SOUND = {
    "format": 1,
    "release": "1",
    "collected_on": "2026-01-01",
    "stocks": {
        "k": {"repositories": [], "index": "indexes/a.txt", "packages": {}, "wheels": {}, "images": {}}
    },
    "files": {"indexes/a.txt": {"size_bytes": 0, "sha256": ""}},
}


@fuzz(150)
@given(st.dictionaries(st.sampled_from(list(SOUND)), ANY, max_size=1), st.dictionaries(NAMES, FILE | ANY))
def test_it_names_only_files_inside_the_bundle_or_is_refused(tmp_path_factory, changes, files):
    folder = tmp_path_factory.getbasetemp() / "any-manifest"
    folder.mkdir(exist_ok=True)
    (folder / MANIFEST).write_text(json.dumps(SOUND | {"files": SOUND["files"] | files} | changes))
    try:
        manifest = read_manifest(folder)
    except RackwrightError:
        return
    assert all((folder / name).resolve().is_relative_to(folder) for name in manifest.files)
    assert faults_in(folder, manifest)


def test_one_past_the_limit_is_refused(tmp_path):
    with (tmp_path / MANIFEST).open("wb") as file:
        file.truncate(MAX_MANIFEST_BYTES + 1)
    with pytest.raises(InputError, match="larger than 16 MiB"):
        read_manifest(tmp_path)
