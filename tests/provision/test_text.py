import pytest

from qual.errors import InputError
from rackwright.provision.login import login_problem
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


@pytest.mark.parametrize(
    ("result", "told"),
    [
        ({"msg": "Task failed: Missing sudo password"}, "Missing sudo password. Add -K"),
        ({"msg": "Task failed: Incorrect sudo password"}, "Incorrect sudo password. Type it again"),
        (
            {
                "msg": "Module result deserialization failed: No start of json char found",
                "module_stderr": "ops is not in the sudoers file.\n",
            },
            "ops is not in the sudoers file. Let this user run sudo",
        ),
        ({"msg": "The module interpreter '/usr/bin/python3' was not found."}, "The module interpreter"),
        ({"msg": "Task failed: <urlopen error Connection refused>"}, 'Step "Read" failed: '),
        ({"msg": "cannot write /etc/sudoers.d/ada"}, 'Step "Read" failed: cannot write'),
    ],
)
def test_a_failure_of_sudo_is_told_with_its_cure(result, told):
    assert failure_text("Read", result).startswith(told)


@pytest.mark.parametrize(
    ("said", "cure"),
    [
        ("opz@a.invalid: Permission denied (publickey,password).", "ssh-copy-id"),
        ("Host key verification failed.", "Log in to it once"),
        ("WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED! Host key verification failed.", "ssh-keygen -R"),
        ("ssh: Could not resolve hostname a.invalid: Name or service not known", "ansible_host"),
        ("ssh: connect to host a.invalid port 22: Connection refused", "ansible_port"),
        ("ssh: connect to host a.invalid port 22: No route to host", "power and its network"),
    ],
)
def test_a_failure_of_ssh_is_told_with_its_cure(said, cure):
    preamble = (
        'Task failed: Data could not be sent to "a.invalid". Make sure this host can be reached over ssh: '
    )
    told = login_problem({"msg": preamble + said})
    assert told.startswith(said.rstrip("."))
    assert cure in told
