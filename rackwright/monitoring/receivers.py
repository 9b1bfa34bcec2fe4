"""From a line of the inventory to Alertmanager's integrations. The line is a secret: no message shows it."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

from qual.errors import InputError

Integrations = dict[str, list[dict[str, Any]]]  # such as {"slack_configs": [...]}

_TITLE, _TEXT = '{{ template "rackwright.title" . }}', '{{ template "rackwright.text" . }}'
_FORMS = (
    "Give a URL that starts with https://, http://, slack+https://, smtp://, smtps:// or pagerduty://, "
    "or a receiver of Alertmanager's, such as {pushover_configs: [...]}. See docs/reference/monitoring.md."
)
_MAIL_FORM = (
    "Write smtp://USER:PASSWORD@HOST:PORT/TO@EXAMPLE.ORG, with %XX for any of @ : / ? # % in the login."
)
_ADDRESS = r"[^@\s<>,]+@[^@\s<>,]+"
_IMPLICIT_TLS_PORT, _SUBMISSION_PORT = 465, 587


def integrations(receiver: object) -> Integrations:
    """`receiver` is a URL, a mapping of Alertmanager's own, or a list of those."""
    merged: Integrations = {}
    entries = receiver if isinstance(receiver, list) else [receiver] if receiver else []
    for number, entry in enumerate(entries, start=1):
        try:
            found = _own(entry) if isinstance(entry, Mapping) else _from_url(_parse(entry))
        except InputError as error:
            place = f"monitoring_receiver, entry {number}" if len(entries) > 1 else "monitoring_receiver"
            raise InputError(f"{place}: {error}") from None
        for kind, configs in found.items():
            merged.setdefault(kind, []).extend({"send_resolved": True} | each for each in configs)
    return merged


def heartbeat(url: object) -> Integrations:
    if not url:
        return {}
    try:
        parts = _parse(url)
    except InputError:
        parts = None
    if parts is None or parts.scheme not in ("http", "https"):
        raise InputError("monitoring_heartbeat_url: give one URL that starts with https:// or http://.")
    return {"webhook_configs": [_webhook(parts) | {"send_resolved": False}]}


def _parse(text: object) -> SplitResult:
    if not isinstance(text, str) or not re.fullmatch(r"[a-zA-Z+]+://[!-~]+", text.strip()):
        raise InputError(f"it is not a URL, or has a space or a letter beyond ASCII. {_FORMS}")
    try:
        url = urlsplit(text.strip())
        if (
            re.fullmatch(r"[\w.:-]+", url.hostname or "")
            and url.port != 0
            and not re.search(r"%(?![0-9a-fA-F]{2})", text)
        ):
            return url
    except ValueError:
        pass
    raise InputError("its host, its port or a % is not valid. In a login, write %XX for any of @ : / ? # %.")


def _own(entry: Mapping[Any, Any]) -> Integrations:
    found = {
        kind: each if isinstance(each, list) else [each] for kind, each in entry.items() if kind != "name"
    }
    is_valid = all(
        str(kind).endswith("_configs") and configs and all(isinstance(each, dict) for each in configs)
        for kind, configs in found.items()
    )
    if not found or not is_valid:
        raise InputError(f"each key of a mapping must end in _configs, and hold settings. {_FORMS}")
    return found


def _from_url(url: SplitResult) -> Integrations:
    if url.scheme in ("smtp", "smtps"):
        return {"email_configs": [_mail(url)]}
    if url.scheme == "pagerduty":
        return {"pagerduty_configs": [{"routing_key": url.netloc, "description": _TITLE}]}
    if url.scheme.removeprefix("slack+") not in ("http", "https"):
        raise InputError(f"its scheme is not known. {_FORMS}")
    is_discord = re.fullmatch(r"(\w+\.)?discord(app)?\.com", url.hostname or "")
    speaks_slack = url.hostname == "hooks.slack.com" or (is_discord and url.path.endswith("/slack"))
    if speaks_slack or url.scheme.startswith("slack+"):
        address = url.geturl().removeprefix("slack+")
        return {"slack_configs": [{"api_url": address, "title": _TITLE, "title_link": "", "text": _TEXT}]}
    if is_discord:
        return {"discord_configs": [{"webhook_url": url.geturl(), "title": _TITLE, "message": _TEXT}]}
    if url.hostname == "api.telegram.org":
        return {"telegram_configs": [_telegram(url)]}
    return {"webhook_configs": [_webhook(url)]}


def _webhook(url: SplitResult) -> dict[str, Any]:
    if url.username is None:
        return {"url": url.geturl()}
    login = {"username": unquote(url.username), "password": unquote(url.password or "")}
    bare = url._replace(netloc=url.netloc.rpartition("@")[2])
    return {"url": bare.geturl(), "http_config": {"basic_auth": login}}


def _telegram(url: SplitResult) -> dict[str, Any]:
    token, chat = re.match(r"/bot([^/]+)", url.path), parse_qs(url.query).get("chat_id", [""])[0]
    if not token or not re.fullmatch(r"-?[1-9]\d{0,17}", chat):
        raise InputError("write https://api.telegram.org/botTOKEN/sendMessage?chat_id=NUMBER.")
    # With no parse mode, Telegram takes the text as it is.
    return {"bot_token": token[1], "chat_id": int(chat), "parse_mode": "", "message": f"{_TITLE}\n{_TEXT}"}


def _mail(url: SplitResult) -> dict[str, Any]:
    options = {name: values[-1] for name, values in parse_qs(url.query.replace("+", "%2B")).items()}
    recipients, user = unquote(url.path).strip("/").split(","), unquote(url.username or "")
    sender = options.pop("from", user if "@" in user else recipients[0])
    tls = options.pop("tls", "on")
    if url.fragment or not all(re.fullmatch(_ADDRESS, each) for each in [sender, *recipients]):
        raise InputError(f"it needs an e-mail address to send to. {_MAIL_FORM}")
    if options or tls not in ("on", "off"):
        raise InputError("after the ? it takes only from=ADDRESS and tls=off.")
    port = url.port or (_IMPLICIT_TLS_PORT if url.scheme == "smtps" else _SUBMISSION_PORT)
    if url.scheme == "smtps" and port != _IMPLICIT_TLS_PORT:
        raise InputError("Alertmanager speaks smtps only on port 465. Use smtp://, which demands STARTTLS.")
    host = f"[{url.hostname}]" if ":" in str(url.hostname) else url.hostname
    login = {"auth_username": user, "auth_password": unquote(url.password or "")} if user else {}
    return login | {
        "smarthost": f"{host}:{port}",
        "from": sender,
        "to": ", ".join(recipients),
        # This asks for STARTTLS, which a connection that began with TLS cannot offer.
        "require_tls": tls == "on" and port != _IMPLICIT_TLS_PORT,
        "headers": {"Subject": _TITLE},
        "text": _TEXT,
        "html": "",
    }
