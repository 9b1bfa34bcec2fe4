from rackwright.provision.kernel import plan_kernel
from tests.provision.nodes import GA, HWE, node

ROLLING = {"linux-generic-hwe-24.04": "1", f"linux-headers-{HWE}": "1", "linux-headers-6.14.0-37": "1"}
PREBUILT = {"linux-modules-nvidia-590-open-generic": "1", "linux-generic": "1"}


def plan(state, line="6.8", driver_stays=True):
    return plan_kernel(state, line, ["linux-generic"], driver_stays)


def test_a_node_on_another_line_keeps_its_headers_until_it_has_moved():
    before = plan(node(ROLLING, kernel=HWE))
    assert (before.runs_line, before.install, before.remove) == (
        False,
        ["linux-generic"],
        ["linux-generic-hwe-24.04"],
    )
    after = plan(node(ROLLING | {"linux-generic": "1"}))
    assert (after.install, after.remove) == ([f"linux-headers-{GA}"], list(ROLLING))


def test_a_line_is_not_matched_by_its_first_digits():
    assert not plan(node(kernel=HWE), line="6.1").runs_line


def test_with_no_line_only_headers_are_wanted():
    result = plan(node(ROLLING, kernel=HWE), line="")
    assert (result.runs_line, result.remove, result.obstacles) == (True, [], [])


def test_the_kernel_stands_still_with_prebuilt_modules():
    result = plan(node(PREBUILT))
    assert (result.install, result.hold) == ([], ["linux-generic"])


def test_a_node_that_must_not_move_is_told_how_to_keep_its_line():
    for state in (node(kernel=HWE, in_service=True), node(PREBUILT, kernel=HWE)):
        [obstacle] = plan(state).obstacles
        assert 'system_kernel_line to "6.14"' in obstacle


def test_prebuilt_modules_of_a_driver_that_goes_tie_nothing():
    result = plan(node(PREBUILT), driver_stays=False)
    assert (result.install, result.hold) == ([f"linux-headers-{GA}"], [])
    assert plan(node(PREBUILT, kernel=HWE), driver_stays=False).obstacles == []


def test_a_named_kernel_overrides_the_line_and_its_meta_packages():
    extra = {f"linux-modules-extra-{GA}": "1"}
    result = plan_kernel(node(extra), "6.8", ["linux-generic"], True, HWE)
    assert result.install == [f"linux-{part}-{HWE}" for part in ("image", "headers", "modules-extra")]
    assert plan_kernel(node(kernel=HWE), "6.8", [], True, HWE).runs_line
    [obstacle] = plan_kernel(node(in_service=True), "6.8", [], True, "6.8.0-94-generic").obstacles
    assert f'upgrade.yml, or set system_kernel_version to "{GA}"' in obstacle
