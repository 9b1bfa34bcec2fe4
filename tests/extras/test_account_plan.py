import pytest

from rackwright.extras.account_plan import (
    Given,
    Present,
    Wanted,
    check_new_account,
    plan_farewell,
    plan_person,
)
from rackwright.extras.outcome import ObstacleError


def texts(plan):
    return [step.text for step in plan.steps]


def test_a_group_that_someone_had_before_is_never_taken():
    plan = plan_person("bob", Wanted(groups=["video", "docker"]), Present(1001, {"video"}), Given(), True)
    assert texts(plan) == ["joins docker"]
    assert texts(plan_farewell("bob", Present(1001, {"video", "docker"}), plan.given)) == ["leaves docker"]


def test_an_account_that_we_made_expires_and_comes_back():
    made = plan_person("alice", Wanted(uid=501), None, Given(), False).given
    gone = plan_farewell("alice", Present(501, set()), made)
    expired = Present(501, set(), expired=True)
    assert texts(gone) == ["can no longer log in"]
    assert plan_farewell("alice", expired, gone.given) == ([], gone.given)
    assert texts(plan_person("alice", Wanted(), expired, gone.given, True)) == ["may log in again"]


def test_an_account_that_someone_else_expired_stays_so():
    expired = Present(1001, set(), expired=True)
    gone = plan_farewell("alice", expired, Given(created=True))
    assert texts(plan_person("alice", Wanted(), expired, gone.given, True)) == []


@pytest.mark.parametrize("uid", [0, 998, 65534])
def test_the_systems_accounts_get_nothing(uid):
    with pytest.raises(ObstacleError, match="account of the system"):
        plan_person("backup", Wanted(sudo=True), Present(uid, set()), Given(), True)


@pytest.mark.parametrize(
    ("owner", "home_uid", "group", "said"),
    [
        ("bob", None, False, "belongs to bob"),
        (None, 1007, False, "set uid: 1007"),
        (None, None, True, "whose rights"),
    ],
)
def test_a_new_account_takes_over_nothing_of_anothers(owner, home_uid, group, said):
    check_new_account("alice", 2001, None, 2001, False)
    with pytest.raises(ObstacleError, match=said):
        check_new_account("alice", 2001, owner, home_uid, group)
