import subprocess

import pytest

from qual.errors import InputError
from rackwright.monitoring.alertmanager import CHECK, TEMPLATES, alertmanager_config
from rackwright.monitoring.receivers import heartbeat, integrations

SLACK, DISCORD = "https://hooks.slack.com/services/T/B/secret", "https://discord.com/api/webhooks/1/secret"
FORMS = [
    ("https://hook.invalid/a?token=secret\n", "webhook", {"url": "https://hook.invalid/a?token=secret"}),
    (
        "https://me:p%40ss@hook.invalid/",
        "webhook",
        {
            "url": "https://hook.invalid/",
            "http_config": {"basic_auth": {"username": "me", "password": "p@ss"}},
        },
    ),
    (SLACK, "slack", {"api_url": SLACK}),
    ("slack+https://chat.invalid/hooks/secret", "slack", {"api_url": "https://chat.invalid/hooks/secret"}),
    (DISCORD, "discord", {"webhook_url": DISCORD}),
    (f"{DISCORD}/slack", "slack", {"api_url": f"{DISCORD}/slack"}),
    (
        "https://api.telegram.org/bot1:Ab/sendMessage?chat_id=-5",
        "telegram",
        {"bot_token": "1:Ab", "chat_id": -5},
    ),
    ("pagerduty://AbC123", "pagerduty", {"routing_key": "AbC123"}),
    (
        "smtp://me@a.invalid:p%2Fw@mail.invalid/x@b.invalid,y@b.invalid",
        "email",
        {
            "smarthost": "mail.invalid:587",
            "auth_username": "me@a.invalid",
            "auth_password": "p/w",
            "from": "me@a.invalid",
            "to": "x@b.invalid, y@b.invalid",
            "require_tls": True,
        },
    ),
    ("smtps://mail.invalid/x@b.invalid", "email", {"smarthost": "mail.invalid:465", "require_tls": False}),
    (
        "smtp://[::1]:25/x@b.invalid?tls=off&from=a+b@b.invalid",
        "email",
        {"smarthost": "[::1]:25", "require_tls": False, "from": "a+b@b.invalid"},
    ),
    ({"name": "mine", "pushover_configs": [{"user_key": "u", "token": "t"}]}, "pushover", {"token": "t"}),
]


@pytest.mark.parametrize(("receiver", "kind", "settings"), FORMS)
def test_a_line_chooses_its_integration(receiver, kind, settings):
    ((found_kind, (found,)),) = integrations(receiver).items()
    assert found_kind == f"{kind}_configs"
    assert found == found | settings | {"send_resolved": True}


def check(receiver, folder):
    (folder / "messages.tmpl").write_text(TEMPLATES)
    (folder / "alertmanager.yml").write_text(alertmanager_config(receiver, "https://beat.invalid/x", 15))
    return subprocess.run(CHECK, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@pytest.mark.parametrize("receiver", ["", None, [], [receiver for receiver, *_ in FORMS]])
def test_alertmanager_accepts_no_receiver_and_every_form(receiver, tmp_path, real_programs):
    result = check(receiver, tmp_path)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    "receiver",
    [
        {"slack_configs": [{"api_url": "https://a.invalid:x/secret"}]},
        {"webhook_configs": [{"url": " https://a.invalid/secret"}]},
        {"webhook_configs": [{"url": "https://a.invalid/", "http_config": "secret"}]},
    ],
)
def test_what_alertmanager_refuses_is_not_shown(receiver, tmp_path, real_programs):
    result = check(receiver, tmp_path)
    assert result.returncode == 1
    assert "(hidden)" in result.stdout
    assert "secret" not in result.stdout


@pytest.mark.parametrize(
    ("receiver", "cause"),
    [
        ("hook.invalid/secret", "not a URL"),
        ("https://hook.invalid/secret here", "a space"),
        (True, "not a URL"),
        ("ftp://hook.invalid/secret", "scheme"),
        ("https:///secret", "host"),
        ("https://[secret/", "host"),
        ("https://{host}.invalid/secret", "host"),
        ("https://a.invalid\\secret", "host"),
        ("https://hook.invalid/secret%zz", "%"),
        ("smtp://me:secret/x@mail.invalid/a@b.invalid", "%XX"),
        ("smtp://me:secret#x@mail.invalid/a@b.invalid", "%XX"),
        ("smtp://me:secret@mail.invalid", "address to send to"),
        ("smtp://me:secret@mail.invalid/a@b.invalid?tsl=off", "only from="),
        ("smtps://me:secret@mail.invalid:587/a@b.invalid", "port 465"),
        ("https://api.telegram.org/botsecret/sendMessage", "chat_id"),
        ({"url": "secret"}, "_configs"),
        ({"webhook_configs": ["secret"]}, "_configs"),
        ([SLACK, "secret"], "entry 2"),
    ],
)
def test_a_bad_line_is_explained_and_not_shown(receiver, cause):
    with pytest.raises(InputError, match=f"^monitoring_receiver.*{cause}") as refusal:
        integrations(receiver)
    assert "secret" not in str(refusal.value)


def test_a_heartbeat_is_a_plain_webhook_that_never_reports_its_own_end():
    url = "https://beat.invalid/secret"
    assert heartbeat(url) == {"webhook_configs": [{"url": url, "send_resolved": False}]}
    with pytest.raises(InputError, match=r"^monitoring_heartbeat_url: give one URL"):
        heartbeat("smtp://mail.invalid/secret@b.invalid")
