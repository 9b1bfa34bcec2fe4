"""Hosts go into an inventory's text in its own style."""

import json

import pytest
import yaml

from rackwright.arrival.yaml_text import InventoryText, UneditableError, flow_entry

NEW = {("g",): {"n": {"v": "x"}}}
# Each is the text afterwards. What is between < and > is new, and what is between « and » is gone.
EDITS = [
    "g:\n  hosts:\n    a: {v: 1}  # first\n<    n: {v: x}\n>\n# next\nh:\n",
    "g:\n  hosts:\n    a:\n    # b:\n<    n: {v: x}\n>  # about vars\n  vars: {}\n",
    "g:\n    hosts:\n        a:\n            v:\n            - 1\n<        n:\n            v: x\n>",
    "g:\n  hosts:\n    a:\n      v: |\n        # text\n\n<    n:\n      v: x\n>h:\n",
    "g:\n  hosts:\n    a[1:3]: &same {v: 1}\n    b: *same\n<    n: {v: x}\n>...\n",
    "\ufeffg:\n  hosts:\n    a: {v: ü😀}\t# tab\n<    n: {v: x}\n>",
    "g:\n  hosts:\n    a:<\n    n: {v: x}>",
    "g:\n  hosts:\n    a:\n    # last<\n    n: {v: x}>",
    "g:\n  hosts:  # none yet\n<    n: {v: x}\n>  vars: {}\n",
    "g:\n  hosts:« {}» # none yet\n<    n: {v: x}\n>",
    "g:\n  hosts:« ~»<\n    n: {v: x}>",
    "g:\n  children:\n    c:\n<  hosts:\n    n: {v: x}\n>",
    "g:\n<  hosts:\n    n: {v: x}\n>h:\n",
    "h:\n  hosts:\n    a:\n<g:\n  hosts:\n    n: {v: x}\n>",
    "g:\n  hosts: {a: {v: 1}<, n: {v: x}>}\n",
    "g:\n  hosts: { a, b<, n: {v: x}> }\n",
    "g:\n  hosts: {a:< , n: {v: x}> }\n",
    "g:\n  hosts: {\n    a: {v: 1}<,>  # one, two\n<    n: {v: x}\n>  }\n",
    "g:\n  hosts: {\n    a: {v: 1},  # one\n<    n: {v: x},\n>  }\n",
    "g:\n  hosts: {a: {},\n          b: {}<,\n          n: {v: x}>}\n",
    "g: {hosts: {<n: {v: x}>}}\n",
    "g: {hosts: «null»<{n: {v: x}}>}\n",
    "g: {hosts<: {n: {v: x}}>, vars: {}}\n",
    "g: {vars: {}<, hosts: {n: {v: x}}>}\n",
    '{\n  "g": {\n    "hosts": {\n      "a": null<,\n      "n": {"v": "x"}>\n    }\n  }\n}\n',
]


def without(text, opening, closing):
    pieces = text.replace(closing, opening).split(opening)
    return "".join(pieces[::2]).translate(dict.fromkeys(map(ord, "<>«»")))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("edit", EDITS)
def test_the_host_is_spliced_in_and_nothing_else_moves(edit, newline):
    edit = edit.replace("\n", newline)
    after = InventoryText(without(edit, "<", ">")).with_hosts(NEW)
    # `n` is one of YAML 1.1's words for false.
    assert after.replace('"n"', "n") == without(edit, "«", "»").replace('"n"', "n")
    assert yaml.load(after, yaml.CSafeLoader)["g"]["hosts"]["n"] == {"v": "x"}


def test_groups_that_end_at_one_place_each_get_their_own_hosts():
    text = InventoryText("all:\n  children:\n    g:\n      children:\n        c:\n          hosts:\n")
    group = ("all", "children", "g")
    after = yaml.safe_load(text.with_hosts({group: {"a": {}}, (*group, "children", "c"): {"b": {}}}))
    assert after["all"]["children"]["g"] == {"children": {"c": {"hosts": {"b": None}}}, "hosts": {"a": None}}


def test_json_stays_json():
    after = InventoryText('{\n\t"g": {"vars": {}}\n}').with_hosts({("g",): {"a": {"v": "{{ x }}"}, "b": {}}})
    assert json.loads(after)["g"]["hosts"] == {"a": {"v": {"__ansible_unsafe": "{{ x }}"}}, "b": {}}


@pytest.mark.parametrize("text", ["h:\n  hosts: &h {a: }\ng:\n  hosts: *h\n", "\n\ng:\n  hosts: a\n"])
def test_what_is_no_mapping_is_refused_with_its_line(text):
    with pytest.raises(UneditableError) as refusal:
        InventoryText(text).with_hosts(NEW)
    assert refusal.value.line == 4


@pytest.mark.parametrize(
    "word",
    [
        "yes",
        "No",
        "null",
        "~",
        "007",
        "1e3",
        "1.10",
        "1_0",
        "2026-01-02",
        "12:30",
        "a: b",
        "a, b}",
        "#",
        '"\\',
        "ü",
    ],
)
def test_text_stays_text(word):
    assert yaml.safe_load(flow_entry(word, {word: word})) == {word: {word: word}}


def test_a_template_is_not_expanded():
    assert flow_entry("a", {"v": "{{ x }}"}) == 'a: {v: !unsafe "{{ x }}"}'
