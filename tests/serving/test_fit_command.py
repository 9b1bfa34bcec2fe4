"""`rackwright fit`, with files and options as people give them."""

import json
import struct
import subprocess
import sys

import pytest

from qual.errors import InputError
from rackwright.cli import main
from rackwright.serving.fit.cards import card_of
from rackwright.serving.fit.replica import size_replica
from rackwright.serving.sizing import ModelFacts
from rackwright.site.served import Model, Replica
from tests.serving import fit_models as models

TEXT = json.dumps(models.LLAMA_70B_AWQ, indent=2)


@pytest.fixture
def fit(tmp_path, monkeypatch, capsys):
    def run(content, *options, path=None):
        if content is not None:
            text = json.dumps(content) if isinstance(content, dict) else content
            (tmp_path / "config.json").write_bytes(text.encode() if isinstance(text, str) else text)
        place = str(path or tmp_path / "config.json")
        monkeypatch.setattr(
            sys, "argv", ["rackwright", "fit", place, "--gpu", "RTX 4090", "--gpus", "4", *options]
        )
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return stop.value.code, json.loads(out) if out and "--json" in options else out, err

    return run


@pytest.mark.parametrize(
    "content", [TEXT, TEXT.encode("utf-8-sig"), TEXT.replace("\n", "\r\n").encode("utf-16")], ids=range(3)
)
def test_the_fixed_fields_however_the_file_was_saved(fit, content):
    code, answer, _ = fit(content, "--gpus", "8", "--context", "2048", "--json")
    assert (code, answer["fits"], answer["tensor_parallel"], answer["pipeline_parallel"]) == (0, True, 4, 2)


@pytest.mark.parametrize("text", ["32k", "32K", "32 k", "32,768", "32768"])
def test_ways_to_write_a_context(fit, text):
    assert fit(TEXT, "--context", text, "--json")[1]["context_tokens"] == 32_768


def test_the_longest_context_is_the_last_that_fits(fit):
    longest = fit(TEXT, "--gpus", "2", "--json")[1]["longest_context_tokens"]
    assert [fit(TEXT, "--gpus", "2", "--context", str(longest + more))[0] for more in (0, 1)] == [0, 1]


def test_a_miss_states_the_error_and_the_cures(fit):
    code, text, _ = fit(models.LLAMA_8B, "--gpus", "1", "--context", "64k")
    assert code == 1
    assert text.startswith("Does not fit on 1 x RTX 4090: llama, 8.0B parameters")
    assert "The error is up to" in text
    assert "--kv-cache-dtype fp8" in text
    assert fit(None, "--gpus", "1", "--context", "64k", "--kv-cache-dtype", "fp8")[0] == 0


def test_a_4_bit_checkpoint_can_be_sized_from_the_original(fit):
    code, answer, _ = fit(models.LLAMA_70B, "--quantization", "awq_marlin", "--json")
    assert (code, answer["weights_bytes"]) == (0, fit(TEXT, "--json")[1]["weights_bytes"])
    assert "not quantized" in answer["notes"][0]


def test_a_folder_is_sized_by_its_files(fit, tmp_path):
    assert "config.json alone" in fit(models.SMOLLM2_135M, "--json", path=tmp_path)[1]["notes"][0]
    with (tmp_path / "model.safetensors").open("wb") as file:
        file.truncate(300_000_000)
    answer = fit(None, "--gpus", "1", "--json", path=tmp_path)[1]
    assert answer["weights_bytes"] == pytest.approx(300_000_000)


def test_a_gguf_file_is_sized_for_llama_cpp(fit, tmp_path):
    def text(value):
        return struct.pack("<Q", len(value)) + value.encode()

    with (tmp_path / "a.gguf").open("wb") as file:
        file.write(b"GGUF" + struct.pack("<IQQ", 3, 0, len(models.LLAMA_70B_GGUF)))
        for key, value in models.LLAMA_70B_GGUF.items():
            typed = (
                struct.pack("<I", 8) + text(value) if isinstance(value, str) else struct.pack("<II", 4, value)
            )
            file.write(text(key) + typed)
        file.truncate(100_000_000)
    code, answer, _ = fit(None, "--json", path=tmp_path / "a.gguf")
    assert (code, answer["engine"], answer["pipeline_parallel"], answer["concurrency"]) == (
        0,
        "llama.cpp",
        4,
        1,
    )


BAD_INPUT = {
    "does not exist": (None,),
    "is empty": ("",),
    "a web page": ("<!DOCTYPE html><html>",),
    "Git LFS": ("version https://git-lfs.github.com/spec/v1\n",),
    "needs your token": ("Access to model a/b is restricted.",),
    "line 3": ('{\n"a": 1,\n}',),
    "no JSON object": ("[]",),
    "too deep": ("[" * 100_000,),
    "not UTF-8": (b"{\xff\xfe}",),
    "larger than 16 MiB": (b" " * (17 << 20),),
    "model_type: is missing": ({"bos_token_id": 1},),
    "num_hidden_layers: must be less": (models.LLAMA_8B | {"num_hidden_layers": 10**30},),
    "does not divide 32 heads": (models.LLAMA_8B | {"num_key_value_heads": 5},),
    "Cards: rtx3090, rtx4090": (TEXT, "--gpu", "voodoo"),
    "--gpus: give": (TEXT, "--gpus", "0"),
    "32768 or 32k": (TEXT, "--context", "32.768"),
    "--context: must be greater": (TEXT, "--context", "0"),
    "--memory-utilization: must be less": (TEXT, "--memory-utilization", "80"),
    "--quantization: must be 'awq_marlin'": (TEXT, "--quantization", "int4"),
    "does not divide 4 cards": (TEXT, "--tensor-parallel", "3"),
}


@pytest.mark.parametrize("cause", BAD_INPUT)
def test_bad_input_is_named(fit, cause):
    code, out, err = fit(*BAD_INPUT[cause], "--json")
    assert (code, out) == (2, "")
    assert cause in err


def test_another_of_the_models_files_is_not_blamed_for_a_missing_key(fit, tmp_path):
    (tmp_path / "tokenizer_config.json").write_text('{"bos_token": "<s>"}')
    code, _, err = fit(None, path=tmp_path / "tokenizer_config.json")
    assert (code, "it is not a model's config.json" in err) == (2, True)


def test_too_many_patterns_are_not_cut_short_in_silence(fit):
    patterns = [f"*.part{number}" for number in range(1001)]
    code, _, err = fit(models.quantized(models.LLAMA_8B, models.AWQ | {"modules_to_not_convert": patterns}))
    assert (code, "more than 1,000 patterns" in err) == (3, True)


def test_an_unknown_architecture_is_not_guessed_and_its_name_stays_text(fit):
    code, out, err = fit(models.LLAMA_8B | {"model_type": "mamba\x1b[2J"}, "--json")
    assert (code, out) == (3, "")
    assert "cannot tell whether it fits" in err
    assert "\x1b" not in err


def spoilt(config):
    for key, value in config.items():
        for wrong in (None, 0, -1, True, "x", [], [1], {"a": 1}, 10**400):
            yield config | {key: wrong}
        if isinstance(value, dict):
            yield from (config | {key: each} for each in spoilt(value))


@pytest.mark.parametrize(
    "config",
    [models.quantized(models.DEEPSEEK_V2_LITE, models.AWQ), models.QWEN35_9B, models.LLAMA_70B_GGUF],
    ids=["latent", "vision", "gguf"],
)
def test_any_wrong_value_gives_a_sizing_or_a_message(config):
    is_gguf = "general.architecture" in config
    model = Model(source="a/b", engine="llama.cpp" if is_gguf else "vllm")
    replica = Replica(name="chat", model=model, slot=0, gpus=(0,))
    for each in spoilt(config):
        facts = ModelFacts(gguf=each, weights_bytes=10**9) if is_gguf else ModelFacts(config=each)
        try:
            outcome = f"model chat has {size_replica(replica, facts, card_of('h200'), None).context_tokens}"
        except InputError as error:
            outcome = str(error)
        assert outcome.startswith("model chat ")


def test_other_commands_do_not_load_it():
    code = "import sys, rackwright.cli.app; sys.exit('rackwright.serving.fit' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("config", "options", "untried"),
    [
        (models.LLAMA_70B_AWQ, [], None),
        (models.LLAMA_70B_AWQ, ["--gpus", "8"], "pipeline parallelism"),
        (models.LLAMA_70B_AWQ, ["--kv-cache-dtype", "fp8"], "an FP8 cache"),
        (models.LLAMA_70B_AWQ, ["--gpu", "rtx5090"], "a Blackwell card"),
        (models.LLAMA_70B, ["--quantization", "bitsandbytes"], "quantization at load"),
        (models.VISION_32B, [], "a vision encoder on several cards"),
    ],
)
def test_the_error_is_not_claimed_for_what_was_never_compared(fit, config, options, untried):
    doubt = fit(config, *options)[1].partition("Here it may be larger: none of those had ")[2]
    assert doubt.partition(".")[0] == (untried or "")


def test_a_name_on_the_hub_is_answered_with_its_configs_address(fit):
    code, _, err = fit(None, path="owner/model-2.5")
    assert (code, "/owner/model-2.5/resolve/main/config.json" in err) == (2, True)
