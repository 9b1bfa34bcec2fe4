"""Any receiver gives settings for Alertmanager, or a message that does not show it."""

import yaml
from hypothesis import given
from hypothesis import strategies as st

from qual.errors import InputError
from rackwright.monitoring.alertmanager import alertmanager_config
from tests.fuzzing import fuzz

SECRET = "hunter22"
STARTS = ["https://", "slack+https://", "smtp://", "smtps://", "pagerduty://", "https://api.telegram.org/bot"]
PARTS = [SECRET, "a.invalid", "/a@b.invalid", ":465", "?chat_id=1", "?tls=off", "%40", "[::1]", *"@:/?#%[], "]
URLS = st.tuples(
    st.sampled_from(STARTS), st.lists(st.sampled_from(PARTS) | st.text(max_size=2), max_size=7).map("".join)
).map("".join)
RECEIVERS = st.recursive(
    URLS | st.none() | st.integers(),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "x_configs", 1]), inner)
    ),
    max_leaves=3,
)


@fuzz(100)
@given(URLS | RECEIVERS, st.none() | URLS)
def test_any_receiver(receiver, heartbeat_url):
    try:
        told = alertmanager_config(receiver, heartbeat_url, 15)
    except InputError as error:
        told = str(error)
        assert told.startswith("monitoring_")
        assert SECRET not in told
    else:
        team = yaml.safe_load(told)["receivers"][0]
        assert (len(team) > 1) == bool(receiver)
        assert all(key == "name" or key.endswith("_configs") for key in team)
