import pytest

from qual.errors import InputError
from rackwright.provision.summary import failure_text
from rackwright.provision.text import json_settings, systemd_command


@pytest.mark.parametrize(
    ("word", "written"),
    [
        ("--max-model-len=2048", "--max-model-len=2048"),
        (4, "4"),
        ("", '""'),
        (";", '";"'),
        ('{"a": "100% $HOME"}', r'"{\"a\": \"100%% $$HOME\"}"'),
        ("x\nExecStart=/bin/false", r'"x\nExecStart=/bin/false"'),
    ],
)
def test_a_word_stays_one_word_in_a_unit(word, written):
    assert systemd_command([word]) == written


@pytest.mark.parametrize(("text", "settings"), [("", {}), ('\ufeff{\r\n"a": 1}\r\n', {"a": 1})])
def test_settings_are_read_as_people_save_them(text, settings):
    assert json_settings(text, "daemon.json") == settings


@pytest.mark.parametrize(("text", "cause"), [('\n{"a": 1,\nb}', "line 3"), ("[]", "no JSON object")])
def test_broken_settings_name_their_place(text, cause):
    with pytest.raises(InputError, match=rf"daemon\.json.*{cause}"):
        json_settings(text, "daemon.json")


def test_a_failure_is_told_by_the_item_that_failed():
    result = {"msg": "One or more items failed", "results": [{}, {"failed": True, "stderr": "disk\nfull"}]}
    assert failure_text("Copy", result) == 'Step "Copy" failed: disk full'
