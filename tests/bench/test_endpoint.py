import asyncio
import ssl
import subprocess

import pytest
from aiohttp import web

from qual.errors import InputError, UnavailableError
from rackwright.bench.endpoint import KEY_VARIABLE, Endpoint, Offer, look, read_key
from rackwright.bench.stream import ask_once
from tests.bench.mock_endpoint import DONE, Server, delta


def look_at(models, tls=None, **settings):
    async def run():
        async with Server(models=models).on_loopback(tls) as url:
            return await look(Endpoint(url, "chat", **settings))

    return asyncio.run(run())


def listing(*entries):
    return lambda _: web.json_response({"data": entries})


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("host.invalid:8000/v1", "http or https"),
        ("http://host.invalid:99999/v1", "http or https"),
        ("http://[host.invalid/v1", "http or https"),
        ("http://host.invalid", "end in /v1"),
        ("http://host.invalid/v1/chat/completions", "end in /v1"),
        ("https://me:hunter2@host.invalid/v1", "key file"),
        ("https://me:hunter2@host.invalid:x/v1", "http or https"),
        ("https://host.invalid/v1?key=hunter2", "key file"),
    ],
)
def test_a_bad_url_is_refused_and_not_repeated(url, words):
    with pytest.raises(InputError, match=words) as refusal:
        Endpoint(url, "chat")
    assert "hunter2" not in str(refusal.value)


def test_an_endpoint_can_be_shown():
    endpoint = Endpoint(" https://host.invalid:8443/team/v1/ ", "chat", "hunter2")
    assert endpoint.url == "https://host.invalid:8443/team/v1"
    assert "hunter2" not in repr(endpoint)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_file_comes_before_the_environment(encoding, tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "other")
    (tmp_path / "key").write_text("sk-1\r\n", encoding)
    assert (read_key(tmp_path / "key"), read_key(None)) == ("sk-1", "other")


def test_the_key_of_another_service_is_not_sent(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    assert read_key(None) is None


@pytest.mark.parametrize("saved", [None, b"", b"hunter2\nhunter3", b"\xff\x00\x01", b"hunter2" * 10_000])
def test_what_is_no_key_is_refused_and_not_repeated(saved, tmp_path):
    if saved is not None:
        (tmp_path / "key").write_bytes(saved)
    with pytest.raises(InputError, match="API key") as refusal:
        read_key(tmp_path / "key")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("models", "offer"),
    [
        (
            listing({"id": "a", "max_model_len": 1}, {"id": "chat", "max_model_len": 9}),
            Offer(("a", "chat"), 9),
        ),
        (listing({"id": "a.gguf", "meta": {"n_ctx": 2048, "n_ctx_train": 8192}}), Offer(("a.gguf",), 2048)),
        (listing({"id": "chat", "meta": {"n_ctx_train": 8192}}), Offer(("chat",), 8192)),
        (listing({"id": "chat", "max_model_len": "many", "meta": None}), Offer(("chat",))),
        (listing("chat"), Offer()),
        (lambda _: web.Response(text="<html>"), Offer()),
        (lambda _: web.Response(status=501), Offer()),
        (None, Offer()),
    ],
)
def test_the_first_look_takes_what_is_offered(models, offer):
    assert look_at(models) == offer


def test_the_key_goes_to_the_server_and_past_any_proxy(monkeypatch):
    def guarded(request):
        allowed = request.headers.get("Authorization") == "Bearer right"
        return listing({"id": "chat"})(request) if allowed else web.Response(status=401)

    async def run():
        async with Server().on_loopback() as proxy, Server(models=guarded).on_loopback() as url:
            monkeypatch.setenv("http_proxy", proxy.removesuffix("/v1"))
            monkeypatch.setenv("no_proxy", "")
            return await look(Endpoint(url, "chat", "right"))

    assert asyncio.run(run()).models == ("chat",)
    with pytest.raises(InputError, match="refuses the key"):
        look_at(guarded, key="wrong")
    with pytest.raises(InputError, match="needs a key"):
        look_at(guarded)


def test_a_server_that_is_gone_could_not_be_measured():
    async def run():
        async with Server().on_loopback() as url:
            endpoint = Endpoint(url, "chat")
        await look(endpoint)

    with pytest.raises(UnavailableError, match="Check that the server runs"):
        asyncio.run(run())


def test_a_private_authority_is_trusted_only_when_given(tmp_path):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock"
        " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    models = listing({"id": "chat"})
    assert look_at(models, tls, ca_file=tmp_path / "ca.pem").models == ("chat",)

    async def stream():
        async with Server([delta(content="a"), 0.002] * 20 + [DONE]).on_loopback(tls) as url:
            return await ask_once(Endpoint(url, "chat", ca_file=tmp_path / "ca.pem"), "key")

    request = asyncio.run(stream())
    assert (request.failure, request.chunks) == (None, 20)
    with pytest.raises(InputError, match="certificate is not trusted"):
        look_at(models, tls)
    for name in ("key.pem", "missing.pem"):
        with pytest.raises(InputError, match=f"{name}: .* as PEM"):
            look_at(models, tls, ca_file=tmp_path / name)
