"""Shares, loans and shutdowns on a disk that takes no writes."""

import pytest

from rackwright.power.agent.store import Loan
from rackwright.power.agent.terms import Terms
from rackwright.power.messages import Grant, Receipt
from rackwright.power.timing import LOAN_SECONDS
from tests.power.fakes import FakeNode, share

SHARE = share(300, 300, 300, 300)
LENT = [200, 200, 300, 300]


class Node(FakeNode):
    def __init__(self, stored=SHARE):
        super().__init__()
        self.now_seconds, self.serial = 0, 0
        self.restart()
        self.keep(stored)

    def restart(self):
        self.keeper.terms = Terms(self.store, lambda: self.now_seconds)

    def draw_up(self, limits_watts=None, held=SHARE, life=1, **more):
        self.serial += 1
        return Grant(
            receipt=Receipt(life=life, serial=self.serial),
            nonce=self.keeper.terms.asker().nonce,
            share_order=held.order,
            limits_watts=limits_watts and tuple(limits_watts),
            asked_at_seconds=self.now_seconds,
            **more,
        )

    def confirms(self, grant, offered=None):
        return self.keeper.keep(offered, None, grant).report.receipt == grant.receipt


@pytest.fixture
def lender():
    node = Node()
    assert node.confirms(node.draw_up(LENT))
    node.store.read_only = True
    return node


def test_a_share_that_cannot_be_stored_lowers_ends_the_lease_and_is_stored_later():
    node, newer = Node(), share(400, 400, 250, 400, version=2).model_copy(update={"clock_ceiling_mhz": 2000})
    node.confirms(node.draw_up([450, 200, 300, 300]))
    node.store.full = True
    assert not node.confirms(node.draw_up([400, 400, 250, 400], newer), newer)
    for offered in (None, SHARE):
        report = node.keep(offered)
        assert (report.share, node.limits, node.cards[0].locked_mhz) == (SHARE, [300, 200, 250, 300], 2000)
        assert [card.lasting_limit_watts for card in report.cards] == [300] * 4
    node.store.full = False
    assert (node.keep().share, node.limits, node.keeper.unstored) == (newer, [400, 200, 250, 400], None)


def test_an_unstored_share_for_another_profile_holds_all_at_its_lowest():
    node = Node()
    node.store.full = True
    node.keep(share(280, 250, version=2))
    assert node.limits == [250] * 4


@pytest.mark.parametrize("stored", [SHARE, None])
@pytest.mark.parametrize("limits_watts", [None, LENT])
@pytest.mark.parametrize("version", [1, 2])
def test_a_shutdown_counts_whatever_share_it_names(stored, limits_watts, version):
    node = Node(stored)
    node.store.full = True
    node.confirms(node.draw_up(limits_watts, share(300, version=version), shut_down=True))
    assert node.keeper.terms.shut_down


@pytest.mark.parametrize("life", [1, 2])
def test_a_replayed_shutdown_does_not_undo_a_later_word(life):
    node, unknown = Node(), share(300, version=2)
    node.confirms(node.draw_up())
    old = node.draw_up(shut_down=True)
    node.confirms(node.draw_up(held=unknown, life=life))
    assert (node.confirms(old), node.keeper.terms.shut_down) == (False, False)


@pytest.mark.parametrize("asked_for_more", [False, True])
def test_a_loan_that_cannot_be_removed_runs_out(lender, asked_for_more):
    lender.now_seconds += LOAN_SECONDS
    report = lender.keeper.keep(None, None, lender.draw_up([100] * 4) if asked_for_more else None).report
    assert (lender.limits, len(report.problems)) == ([300] * 4, 1)
    lender.store.read_only = False
    assert (lender.keep().problem, lender.store.lent) == (None, None)


@pytest.mark.parametrize("limits_watts", [[300] * 4, [300, 250, 300, 300]])
def test_a_loan_is_eased_without_the_disk_and_holds_again_when_granted_again(lender, limits_watts):
    assert (lender.confirms(lender.draw_up(limits_watts)), lender.limits) == (True, limits_watts)
    assert (lender.confirms(lender.draw_up(LENT)), lender.limits) == (True, LENT)
    lender.store.read_only = False
    lender.keep()
    lender.restart()
    lender.keep()
    assert (lender.limits, lender.store.lent) == (LENT, Loan(kept_watts=(200, 200, None, None)))


@pytest.mark.parametrize("limits_watts", [[199, 300, 300, 300], [300, 300, 250, 300]])
def test_a_loan_that_a_restart_would_undo_is_not_confirmed(lender, limits_watts):
    assert not lender.confirms(lender.draw_up(limits_watts))
