"""A spoilt sheet or hosts file gives a sound result, or a refusal."""

from contextlib import suppress

import yaml
from hypothesis import given

from qual.errors import InputError
from qual.profile import builtin_profiles
from rackwright.arrival.rows import Facts, Known, name_complaint, read_row
from rackwright.arrival.sheet import parse_sheet
from rackwright.arrival.yaml_text import InventoryText, UneditableError, flow_entry
from tests.arrival.spoiling import saved, spoilt
from tests.fuzzing import fuzz

SHEET = 'Order\nname,ip,profile,group,feed_a,Notes\nn1,h.invalid:22,rtx4090x4,rack1,L1,"a\nb"\nn2,[::1]\n'
KNOWN = Known(builtin_profiles(), ["L1", "L2"], ["rack1"], [])
HOSTS = (
    "gpu_nodes:\n  hosts:\n    a: {x: 1}  # first\n    b:\n      y: [2]\n  vars: {z: 3}\ncontrol:\n",
    "gpu_nodes: {hosts: {a: , b: {x: 1}}}\n",
    '{"gpu_nodes": {\n "hosts": {\n  "a": null\n }\n}}\n',
    "gpu_nodes:\n  hosts: {}\n",
)


@fuzz(100)
@given(saved(spoilt(SHEET, SHEET.replace(",", ";"))))
def test_a_row_is_refused_or_names_only_what_exists_and_survives_as_yaml(content):
    try:
        sheet = parse_sheet(content, "f.csv")
    except InputError as error:
        assert str(error).startswith("f.csv")  # noqa: PT017
        return
    assert sheet.rows or sheet.mistakes
    for row in sheet.rows:
        facts, complaints = read_row(row, Facts(profile="rtx4090x4"), KNOWN)
        if not (complaints or name_complaint(row.name, ())):
            assert facts.group in (None, "rack1")
            assert set(facts.feeds.values()) <= {"L1", "L2"}
            variables = facts.variables(Facts())
            assert yaml.safe_load(flow_entry(row.name, variables)) == {row.name: variables or None}


@fuzz(100)
@given(spoilt(*HOSTS))
def test_a_hosts_file_is_refused_or_gains_the_host_and_loses_no_comment(text):
    with suppress(yaml.YAMLError, UneditableError):
        after = InventoryText(text).with_hosts({("gpu_nodes",): {"new.invalid": {"x": 1}}})
        assert (after.count("new.invalid"), after.count("#")) == (1, text.count("#"))
