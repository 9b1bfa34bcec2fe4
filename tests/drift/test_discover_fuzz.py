"""Whatever a node's /sys holds, the draft is YAML with a valid profile, or the node is named as unread."""

import base64

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from qual.errors import InputError
from qual.profile import NodeProfile
from rackwright.discovery import report
from rackwright.discovery.fleet import draft_nodes
from rackwright.discovery.hosts import joined, parse_targets
from rackwright.drift.survey import Answer
from rackwright.site.variables import site_variables
from tests.arrival.spoiling import spoilt
from tests.drift.test_discover import CONTROL, Server
from tests.fuzzing import fuzz


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder, targets = tmp_path_factory.mktemp("fuzz"), parse_targets(["a.invalid"])
    (folder / "hosts.yml").write_text(CONTROL)
    with joined([str(folder / "hosts.yml")], targets) as site:
        shared = site_variables(site.inventory.hostvars, "a.invalid")
    results = Server(folder / "server").reference().cards(2).supplies(1600, 1600).answer().results
    return results, lambda answer: draft_nodes(targets, {"a.invalid": answer}, site, shared)


@fuzz(12)
@given(data=st.data(), lowest_limits=spoilt("150.00\n150.00\n"))
def test_what_a_node_answers(sound, data, lowest_limits):
    results, draft = sound
    files = dict(results["snapshot"]["files"])
    for name in data.draw(st.lists(st.sampled_from(sorted(files)), min_size=2, max_size=8)):
        text = data.draw(spoilt(base64.b64decode(files[name]).decode("latin-1")))
        files[name] = base64.b64encode(text.encode("latin-1", "replace")).decode()
    changes = {"snapshot": results["snapshot"] | {"files": files}, "lowest_limits": lowest_limits}
    found = draft(Answer(results | changes, problem=None))
    assert [*found.nodes, *found.unread, *found.refused] == ["a.invalid"]
    pasted = {
        key: each
        for part in yaml.load_all(report.as_yaml(found), yaml.BaseLoader)
        for key, each in part.items()
    }
    assert list(pasted.get("gpu_nodes", {}).get("hosts", ())) == list(found.nodes)
    for name, each in found.profiles.drafted.items():
        assert list(pasted["node_profiles"][name]) == list(each.fields)
        assert NodeProfile.model_validate(each.fields).power_limit_watts <= 480


def test_a_size_that_no_profile_holds_leaves_the_node_unread(sound):
    results, draft = sound
    files = results["snapshot"]["files"]
    huge = {name: base64.b64encode(b"9" * 19).decode() for name in files if name.endswith("/size")}
    found = draft(Answer(results | {"snapshot": results["snapshot"] | {"files": files | huge}}, problem=None))
    assert (found.exit_code, found.nodes, found.profiles.drafted) == (3, {}, {})
    assert "no valid profile (disks.0.gb" in found.unread["a.invalid"]


@fuzz(100)
@given(spoilt("ops@gpu1.invalid:2222", "::1"))
def test_a_host_is_refused_or_is_no_option_pattern_or_path(text):
    try:
        (target,) = parse_targets([text])
    except InputError:
        return
    assert not target.name.startswith(("-", "."))
    assert set(target.name).isdisjoint(" /*?[]{},!&~\n")
