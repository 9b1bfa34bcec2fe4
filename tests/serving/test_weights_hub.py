"""Facts and weights from a hub on loopback."""

import io
import json
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from qual.errors import InputError, UnavailableError
from rackwright.serving.weights import hub as client
from rackwright.serving.weights.facts import answers_for, read_facts
from rackwright.serving.weights.fetch import fetch_weights, stored_folder
from rackwright.serving.weights.gguf import GgufError, read_header
from rackwright.serving.weights.hub import Hub
from rackwright.serving.weights.source import Wanted
from rackwright.site.served import Model
from tests.serving.weights_sources import (
    CONFIG,
    TOKEN,
    WEIGHTS,
    MockHub,
    files_in,
    gguf_header,
    index_of,
    model_files,
)

CHECKOUT = Path(__file__).resolve().parents[2]
TINY = Model(source="acme/tiny")


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setattr(client, "RETRY_PAUSES_SECONDS", (0,))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with MockHub() as hub:
        yield hub


def fetch(hub, store, model=TINY, token=None):
    return fetch_weights(model, store, Hub(hub.url, token))


def facts_of(model, store, hub):
    return read_facts(Wanted.of(model.model_dump()), store, Hub(hub.url)).facts


def gguf_model(file, **more):
    return Model(source="acme/tiny", engine="llama.cpp", file=file, **more)


def test_facts_cost_no_weights_and_one_look_for_each_source(hub, tmp_path):
    models = {"a": TINY.model_dump(), "b": {"source": "acme/tiny", "gpus": [1]}}
    answers = answers_for(models, tmp_path / "store", Hub(hub.url), may_mount=False)
    assert answers["a"]["facts"] == answers["b"]["facts"] == {"config": CONFIG, "weights_bytes": len(WEIGHTS)}
    assert [path.rpartition("/")[2] for path, *_ in hub.requests if "/resolve/" in path] == ["config.json"]
    assert not (tmp_path / "store").exists()


def test_a_stored_model_needs_no_hub_and_does_not_follow_its_branch(hub, tmp_path):
    assert not stored_folder(TINY, tmp_path)
    folder = fetch(hub, tmp_path)
    assert files_in(folder) == model_files()
    hub.requests, hub.commit = [], "b" * 40
    assert stored_folder(TINY, tmp_path)
    assert fetch(hub, tmp_path) == folder
    assert facts_of(TINY, tmp_path, hub)["weights_bytes"] == len(WEIGHTS)
    assert hub.requests == []


def test_a_new_revision_fetches_only_what_differs(hub, tmp_path):
    old = fetch(hub, tmp_path)
    hub.files["tokenizer.json"], hub.requests = b'{"new": 1}', []
    new = fetch(hub, tmp_path, Model(source="acme/tiny", revision="refs/pr/1"))
    assert (files_in(old), files_in(new)) == (model_files(), hub.files)
    assert hub.ranges_asked("model.safetensors") == []


@pytest.mark.parametrize(
    ("offered", "arguments", "fetched"),
    [
        (
            "model.safetensors pytorch_model.bin original/x.pth onnx/config.json README.md a.gguf",
            (),
            "model.safetensors",
        ),
        ("pytorch_model.bin training_args.bin tokenizer.model", (), "pytorch_model.bin tokenizer.model"),
        (
            "consolidated.safetensors model.safetensors params.json",
            (),
            "consolidated.safetensors params.json",
        ),
        ("consolidated.safetensors model.safetensors", ("--load-format=hf",), "model.safetensors"),
        ("consolidated.safetensors model.safetensors", ("--load_format", "hf"), "model.safetensors"),
    ],
)
def test_only_the_form_that_vllm_loads_is_fetched(hub, tmp_path, offered, arguments, fetched):
    hub.files = {"config.json": b"{}"} | dict.fromkeys(offered.split(), WEIGHTS)
    folder = fetch(hub, tmp_path, Model(source="acme/tiny", arguments=arguments))
    assert set(files_in(folder)) == {"config.json", *fetched.split()}


def test_the_index_says_which_parts_there_are(hub, tmp_path):
    hub.files |= {"a.safetensors": WEIGHTS, "model.safetensors.index.json": index_of("a.safetensors", "b.st")}
    with pytest.raises(InputError, match=r"incomplete, without b\.st"):
        fetch(hub, tmp_path)
    hub.files["b.st"] = WEIGHTS
    assert set(files_in(fetch(hub, tmp_path))) == set(hub.files) - {"model.safetensors"}


def test_a_split_gguf_counts_whole_with_its_projector(hub, tmp_path):
    first, second = "q4/m-00001-of-00002.gguf", "q4/m-00002-of-00002.gguf"
    needed = {first: gguf_header() + WEIGHTS, second: WEIGHTS, "eyes.gguf": WEIGHTS}
    hub.files = needed | {"m-q8.gguf": WEIGHTS}
    model = gguf_model(first, arguments=("--mmproj", "/model/eyes.gguf"))
    facts = facts_of(model, tmp_path, hub)
    assert (facts["gguf"]["llama.block_count"], facts["weights_bytes"]) == (2, sum(map(len, needed.values())))
    assert hub.ranges_asked(second) == []
    assert files_in(fetch(hub, tmp_path, model)) == needed
    for wrong, cure in [
        (gguf_model(second), f"Name the first, {first}"),
        (gguf_model("m.gguf"), f"one of eyes.gguf, m-q8.gguf, {first}."),
        (gguf_model("m-q8.gguf"), "is not a GGUF file"),
        (TINY, "no config.json.*engine: llama.cpp"),
    ]:
        with pytest.raises(InputError, match=cure):
            fetch(hub, tmp_path, wrong)


def test_a_gguf_header_is_read_and_nothing_after_it():
    stream = io.BytesIO(gguf_header() + WEIGHTS)
    assert read_header(stream) == {
        "general.architecture": "llama",
        "llama.block_count": 2,
        "llama.rope.freq_base": 1e4,
        "llama.attention.head_count_kv": [8, 4],
        "tokenizer.ggml.tokens.length": 2,
        "tokenizer.ggml.scores.length": 2000,
    }
    assert stream.read() == WEIGHTS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gguf_header()[:-1], "ends in the middle"),
        (b"GGUF" + struct.pack("<I", 1), "version 1"),
        (b"GGUF" + struct.pack("<IQQ", 3, 0, 1 << 60), "keys"),
        (b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 1 << 60), "claims more than"),
        (b"GGUF" + struct.pack("<IQQQI", 3, 0, 1, 0, 99), "type 99"),
        (b"GGUF" + struct.pack("<IQQQIIQ", 3, 0, 1, 0, 9, 8, 1 << 40), "claims more than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_gguf_header_is_refused(content, cause):
    with pytest.raises(GgufError, match=cause):
        read_header(io.BytesIO(content))


@pytest.mark.parametrize(
    ("refusals", "token", "error", "text"),
    [
        ({"/resolve/": (401, "GatedRepo")}, None, InputError, "gated.*set serving_hub_token"),
        ({"/resolve/": (403, "GatedRepo")}, TOKEN, InputError, "gated.*that account's"),
        ({"/": (401, None)}, TOKEN, InputError, "refuses the token"),
        ({"/": (401, None)}, None, InputError, "no such model.*if it is private"),
        ({"/": (404, "RepoNotFound")}, TOKEN, InputError, "no such model"),
        ({"/": (404, "RevisionNotFound")}, None, InputError, "no revision main"),
        ({"/": (200, None)}, None, InputError, "does not answer as a hub"),
        ({"/": (503, None)}, TOKEN, UnavailableError, "down or busy"),
        ({}, f"{TOKEN}\nmore", InputError, "Paste it again"),
    ],
)
def test_a_refusal_names_its_cure_and_never_the_token(hub, tmp_path, refusals, token, error, text):
    hub.refusals = refusals
    with pytest.raises(error, match=f"^acme/tiny: .*{text}") as raised:
        fetch_weights(TINY, tmp_path, Hub(hub.url, token))
    assert TOKEN not in str(raised.value) + repr(Hub(hub.url, token))


def test_a_hub_that_is_silent_is_given_up(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.05)
    hub.shutdown()
    with pytest.raises(UnavailableError, match=r"does not answer.*serving_hub_endpoint"):
        fetch(hub, tmp_path)


def test_the_token_follows_a_redirect_only_within_the_hub(hub, tmp_path):
    with MockHub() as elsewhere:
        hub.large_files_at = elsewhere.url
        assert files_in(fetch(hub, tmp_path, Model(source="old/name"), f"{TOKEN}\n")) == model_files()
    assert {shown for _, shown, _ in hub.requests} == {f"Bearer {TOKEN}"}
    assert {shown for _, shown, _ in elsewhere.requests} == {None}


@pytest.mark.parametrize("has_ranges", [True, False])
def test_an_interrupted_copy_is_not_stored_and_is_resumed(hub, tmp_path, has_ranges):
    hub.breaks_at, hub.has_ranges = 4000, has_ranges
    with pytest.raises(UnavailableError, match="ends early"):
        fetch(hub, tmp_path)
    assert not stored_folder(TINY, tmp_path)
    assert [path for path in tmp_path.iterdir() if path.name[0] != "."] == []
    hub.breaks_at, hub.requests = None, []
    assert files_in(fetch(hub, tmp_path)) == model_files()
    assert hub.ranges_asked("model.safetensors") == [f"bytes=4000-{len(WEIGHTS) - 1}"]


def test_a_damaged_part_is_fetched_anew(hub, tmp_path):
    hub.breaks_at, hub.damaged = 4000, {"model.safetensors": WEIGHTS[::-1]}
    with pytest.raises(UnavailableError):
        fetch(hub, tmp_path)
    hub.breaks_at, hub.damaged = None, {}
    assert files_in(fetch(hub, tmp_path)) == model_files()


def test_a_large_file_comes_in_several_ranges(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "RANGE_BYTES", 2048)
    assert files_in(fetch(hub, tmp_path)) == model_files()
    assert len(hub.ranges_asked("model.safetensors")) == 5


@pytest.mark.parametrize(
    "damaged",
    [{"model.safetensors": WEIGHTS[::-1]}, {"model.safetensors": WEIGHTS + b"x"}, {"tokenizer.json": b"[]"}],
)
def test_other_bytes_than_listed_are_not_stored(hub, tmp_path, damaged):
    hub.damaged = damaged
    with pytest.raises(UnavailableError, match="another size or checksum"):
        fetch(hub, tmp_path)
    assert not stored_folder(TINY, tmp_path)


def test_a_stored_folder_that_lost_a_file_is_made_whole(hub, tmp_path):
    folder = fetch(hub, tmp_path)
    (folder / "tokenizer.json").unlink()
    assert not stored_folder(TINY, tmp_path)
    assert fetch(hub, tmp_path) == folder
    assert files_in(folder) == model_files()


@pytest.mark.parametrize("name", ["../../../out.safetensors", "{tmp}/out.safetensors", ".rackwright.json"])
def test_no_file_name_leads_out_of_the_folder(hub, tmp_path, name):
    name = name.format(tmp=tmp_path)
    hub.files |= {name: WEIGHTS, "model.safetensors.index.json": index_of(name)}
    with pytest.raises(InputError, match="would lead out"):
        fetch(hub, tmp_path / "store")
    assert list(tmp_path.rglob("*.safetensors")) == []


def test_a_disk_without_room_is_refused_before_the_download(hub, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1_000_005_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match=r"needs 10\.3 kB more.*scratch_disk_device"):
        fetch(hub, tmp_path)
    assert hub.ranges_asked("model.safetensors") == []


@pytest.mark.slow
def test_the_module_needs_only_python_and_shows_no_token(hub, tmp_path):
    # Mamba's config.json has Infinity, which is not JSON.
    hub.files["config.json"] = b'{"time_step_limit": [0, Infinity], "name": "{{ 1 / 0 }}"}'
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec {sys.executable} -I -S "$@"\n')
    python.chmod(0o755)
    models = {"good": {"source": "acme/tiny"}, "bad": {"source": str(tmp_path / "none")}}
    task = {"rackwright.fleet.model_facts": {"models": models, "hub_endpoint": hub.url, "hub_token": TOKEN}}
    play = {"hosts": "all", "gather_facts": False, "vars": {"ansible_python_interpreter": str(python)}}
    (tmp_path / "play.yml").write_text(json.dumps([play | {"tasks": [task]}]))
    command = [Path(sys.executable).with_name("ansible-playbook"), "-vvv", "--check", "--connection=local"]
    output = subprocess.check_output(
        [*command, "--inventory=node.invalid,", tmp_path / "play.yml"],
        cwd=CHECKOUT,
        env=os.environ | {"ANSIBLE_REMOTE_TMP": str(tmp_path)},
        input="",
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    )
    assert f"weights_bytes: {len(WEIGHTS)}" in output
    assert "no such folder" in " ".join(output.split())
    assert hub.requests[0][1] == f"Bearer {TOKEN}"
    assert TOKEN not in output
