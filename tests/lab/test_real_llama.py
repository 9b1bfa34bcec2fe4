"""The real llama.cpp server and a small real model, through the same role and gateway as any other.

The lab's GPUs cannot run its kernels, so it runs on the CPU. `pytest -s` shows the figures.
"""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from qual.errors import RackwrightError
from rackwright.lab import layout
from rackwright.lab.lifecycle import running_lab
from rackwright.lab.mirror import hub, images
from rackwright.lab.stand_ins import engine_model, llama_server
from rackwright.serving.paths import READY_DIR, socket_path
from rackwright.serving.weights.fetch import Hub, fetch_weights
from rackwright.site.served import Model
from tests.lab.clients import gateway_client
from tests.lab.driving import CHECKOUT, Site, host
from tests.serving import real_engines
from tests.serving.engine_stand_ins import Engine

pytestmark = [pytest.mark.lab, pytest.mark.exhaustive]

NODE, SLOT = "node01", 3
IMAGE, SOURCE, FILE = "real/llama.cpp:cpu", "real/smol", "smol-f16.gguf"
MODELS = {
    "chat": {"source": hub.CHAT_MODEL, "gpus": [0, 1]},
    "smol": {
        "source": SOURCE,
        "file": FILE,
        "engine": "llama.cpp",
        "image": f"{layout.MIRROR_HOST}/{IMAGE}",
        "gpus": [SLOT],
        "context_tokens": 2048,
        # The whole lab shares this machine's cores, and a thread that lacks one stalls the others.
        "arguments": ["--threads", "1"],
    },
}
STAGES = ("provision", "gateway", "serve")
SITE = Site(CHECKOUT)


def play(stages, **variables):
    playbooks = [f"playbooks/{stage}.yml" for stage in ("check", *stages, "summary")]
    return SITE.run(
        "ansible-playbook", *playbooks, "--limit", layout.host_name(NODE), "-e", json.dumps(variables)
    )


def loaded_files(server: Path, model: Path) -> dict[str, Path]:
    """The program and its libraries, with those that it opens only for a long prompt."""
    socket, trace = model.with_name("probe.sock"), model.with_name("loader")
    with subprocess.Popen(
        [server, "--model", model, "--host", socket, "--threads", "1"],
        env={"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(trace)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            engine = Engine(process, socket, {}).wait_until_healthy()
            assert engine.json("/v1/completions", {"prompt": "word " * 64, "max_tokens": 1})["choices"]
        finally:
            process.kill()
    libraries = re.findall(r"calling init: (/\S+)", Path(f"{trace}.{process.pid}").read_text())
    return {os.path.normpath(path)[1:]: Path(path).resolve() for path in (server, *libraries)}


@pytest.fixture(scope="module")
def real_files(tmp_path_factory):
    server, folder = real_engines.llama_server(), tmp_path_factory.mktemp("real-llama")
    pytest.importorskip("gguf", reason="needs the package gguf, to convert the model")
    from tests.serving import smol_gguf

    try:
        weights = fetch_weights(Model(source=smol_gguf.MODEL), folder / "store", Hub())
    except RackwrightError as error:
        pytest.skip(f"needs a model from the hub: {error}")
    smol_gguf.convert(weights, folder / FILE)
    yield server, folder / FILE
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def published(real_files, request):
    request.getfixturevalue("demo")  # only now, so that a skip starts no lab
    server, model = real_files
    mirror = running_lab().mirror
    try:
        images.publish(mirror / "v2", IMAGE, [loaded_files(server, model)], {"Entrypoint": [str(server)]})
        hub.publish(mirror / "hub", SOURCE, {FILE: model.read_bytes()})
        yield
    finally:
        for folder in ("v2", "hub", "hub/api/models"):
            shutil.rmtree(mirror / folder / "real", ignore_errors=True)
        restored = play(STAGES)
        host(NODE).run(f"docker image rm {MODELS['smol']['image']}")
        assert restored.results == {NODE: "passed"}, restored


@pytest.fixture(scope="module")
def refused(published):
    run = play(STAGES, serving_models=MODELS)
    return run, host(NODE).file(f"{READY_DIR}/{SLOT}").exists


@pytest.fixture(scope="module")
def deployed(refused):
    run = play(["serve"], serving_models=MODELS, serving_require_gpu=False)
    assert run.results == {NODE: "passed"}, run


def test_a_model_that_answers_from_the_cpu_is_refused(refused):
    run, was_ready = refused
    assert run.results == {NODE: "failed"}, run
    assert f"holds no memory on GPU {SLOT}" in " ".join(run.output.split()), run
    assert re.search(r"\| .* (srv|slot) ", run.output), run  # the engine's own log
    assert not was_ready


@pytest.mark.usefixtures("deployed")
class TestWithoutRequiringAGpu:
    def test_the_official_client_streams_a_true_answer_through_the_gateway(self):
        question = [{"role": "user", "content": "What is the capital of France? Describe it."}]
        with gateway_client() as client:
            assert "smol" in [model.id for model in client.models.list()]
            asked_at = time.monotonic()
            chunks = client.chat.completions.create(
                model="smol", messages=question, temperature=0, max_tokens=48, stream=True
            )
            arrivals = [
                (time.monotonic() - asked_at, chunk.choices[0].delta.content)
                for chunk in chunks
                if chunk.choices and chunk.choices[0].delta.content
            ]
        seconds, words = zip(*arrivals, strict=True)
        assert "Paris" in "".join(words)
        assert len(words) > 5
        rate = (len(words) - 1) / (seconds[-1] - seconds[0])
        print(f"\nFirst token after {seconds[0]:.2f} s, then {rate:.1f} tokens/s: {''.join(words)!r}")

    def test_the_report_has_its_load_time_and_speed(self):
        (served,) = (each for each in SITE.report(NODE)["served"] if each["model"] == "smol")
        assert served["load_seconds"] > 0
        assert served["tokens_per_second"] > 0
        print(
            f"\nReported: {served['load_seconds']:.1f} s to load, {served['tokens_per_second']:.1f} tokens/s"
        )

    def test_it_has_the_metrics_that_we_read_and_that_its_stand_in_has(self):
        def names(metrics):
            return set(re.findall(r"^(llamacpp:\w+) ", metrics, re.MULTILINE))

        real = names(host(NODE).check_output(f"curl -sf --unix-socket {socket_path(SLOT)} localhost/metrics"))
        assert {"llamacpp:requests_processing"} < real_engines.metrics_read("llamacpp") <= real
        assert names(llama_server.metrics(engine_model.Model("chat", 2048, 1, None))) <= real
