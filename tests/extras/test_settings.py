import pytest
import yaml
from pydantic import ValidationError

from rackwright.extras.cuda_support import judge_support
from rackwright.extras.settings import AccountSettings, CudaSettings, NasSettings, problems_in

SECRET = "-----BEGIN OPENSSH PRIVATE KEY----- hushhush"


def read(variable, text):
    given = {variable: yaml.safe_load(text)}
    if variable.startswith("accounts"):
        return AccountSettings.model_validate({"accounts_users": None, "accounts_groups": None} | given)
    return (NasSettings if variable.startswith("nas") else CudaSettings).model_validate(given)


def complaint(variable, text):
    with pytest.raises(ValidationError) as error:
        read(variable, text)
    [problem] = problems_in(error.value, "node01")
    return problem.message


@pytest.mark.parametrize(
    ("variable", "text", "said"),
    [
        ("accounts_users", "[alice]", "accounts_users is not a mapping. Write it as {alice:"),
        ("accounts_users", "{Alice Smith: }", "accounts_users.Alice Smith: a name has"),
        ("accounts_users", "{-rf: }", "a name has"),
        (
            "accounts_users",
            "{a: {keys: []}}",
            'accounts_users.a.keys is no setting. Did you mean "ssh_keys"?',
        ),
        ("accounts_users", "{a: {uid: 0}}", "accounts_users.a.uid: give a whole number from 500"),
        ("accounts_users", "{a: {uid: true}}", "give a whole number"),
        ("accounts_users", "{a: {uid: 2000}, b: {uid: '2000'}}", "a and b both have the number 2000"),
        ("accounts_users", "{a: {sudo: maybe}}", "accounts_users.a.sudo: it should be a valid boolean"),
        ("accounts_users", "{a: ['', {b: c}]}", "accounts_users.a.ssh_keys: entry 2: it is not a text"),
        ("accounts_groups", "{team: {gid: 3000}}", "accounts_groups.team: give a whole number"),
        ("nas_mounts_shares", "{data: 'n:/x'}", "plain full path"),
        ("nas_mounts_shares", "{/mnt/../etc: 'n:/x'}", "plain full path"),
        ("nas_mounts_shares", "{/home/: 'n:/x'}", "would hang the node"),
        ("nas_mounts_shares", "{/var/lib/x: 'n:/x'}", "would hang the node"),
        ("nas_mounts_shares", "{/a: 'n:/x', /a/b: 'n:/y'}", "/a/b lies in /a"),
        ("nas_mounts_shares", "{/a: //nas/x}", "SMB"),
        ("nas_mounts_shares", "{/a: 'nfs://nas/x'}", "HOST:/PATH"),
        ("nas_mounts_shares", '{/a: "n:/x\\n/dev/sda / ext4"}', "HOST:/PATH"),
        ("nas_mounts_shares", "{/a: {sorce: 'n:/x'}}", 'Did you mean "source"?'),
        ("nas_mounts_shares", "{/a: {source: 'n:/x', options: 'vers=3,bg'}}", "options.2: Rackwright sets"),
        ("cuda_toolkit_version", "13", "give MAJOR.MINOR"),
        ("cuda_toolkit_version", "latest", "give MAJOR.MINOR"),
    ],
)
def test_a_mistake_is_told_once_with_its_place(variable, text, said):
    assert said in complaint(variable, text)


@pytest.mark.parametrize(
    "text",
    [
        "%s",
        "[%s]",
        "{%s: }",
        "{a: %s}",
        "{a: {%s: }}",
        "{a: {uid: %s}}",
        "{a: {sudo: %s}}",
        "{a: {groups: [%s]}}",
    ],
)
def test_a_private_key_is_shown_from_no_place(text):
    assert "hush" not in complaint("accounts_users", text % repr(SECRET))


def test_short_and_loose_forms_mean_the_same():
    person = read(
        "accounts_users", "{a: {uid: '1600000123', groups: 'docker, video', sudo: yes}}"
    ).accounts_users
    assert person["a"].model_dump() == {
        "ssh_keys": [],
        "uid": 1600000123,
        "groups": ("docker", "video"),
        "sudo": True,
    }
    shares = read("nas_mounts_shares", "{/data/: ' nas.invalid:/my files/ '}").nas_mounts_shares
    assert {path: share.source for path, share in shares.items()} == {"/data": "nas.invalid:/my files"}
    assert {read("cuda_toolkit_version", each).cuda_toolkit_version for each in ("13.0", "13-0")} == {"13.0"}


@pytest.mark.parametrize(
    ("toolkit", "driver", "refusal", "warning"),
    [
        ("13.1", "590.48.01", "", ""),
        ("12.8", "590.48.01", "", ""),
        ("13.2", "590.48.01", "", "refuses its PTX"),
        ("13.0", "575.57.08", 'Set cuda_toolkit_version to "12.9"', ""),
        ("14.0", "595.84", "runs nothing", ""),
        ("14.0", "620.10", "", "not known"),
        ("13.1", None, "", "not known"),
    ],
)
def test_a_toolkit_newer_than_its_driver(toolkit, driver, refusal, warning):
    for said, expected in zip(judge_support(toolkit, driver), (refusal, warning), strict=True):
        assert expected in said if expected else not said
