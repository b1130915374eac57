"""Models from Hugging Face, as they were exported, agree with ONNX Runtime. `make test-hub` runs these."""

import json

import exports
import numpy as np
import pytest

import ingot

onnxruntime = pytest.importorskip("onnxruntime", reason=exports.REASON)
onnxruntime.disable_telemetry_events()

both_exporters = pytest.mark.parametrize("exporter", exports.EXPORTERS)


def engines(path):
    """ingot and ONNX Runtime, as functions from inputs by name to a list of outputs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return ingot.load(ingot.compile(path), threads=1).run, lambda inputs: session.run(None, inputs)


def assert_close(outputs, expected, tolerance=2e-4):
    """The tolerance is a share of each output's largest magnitude."""
    for found, wanted in zip(outputs, expected, strict=True):
        assert np.isfinite(wanted).all()
        np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * np.abs(wanted).max(), strict=True)


@both_exporters
@pytest.mark.parametrize("network", [exports.vit, exports.dinov2, exports.detr, exports.whisper_encoder])
def test_fixed_shapes(network, exporter):
    path, inputs = exports.exported(network, exporter)
    ours, theirs = engines(path)
    assert_close(ours(inputs), theirs(inputs))


@both_exporters
def test_distilbert_at_any_batch_and_length(exporter):
    path, inputs = exports.exported(exports.distilbert, exporter)
    ours, theirs = engines(path)
    for batch, tokens in [(2, 64), (1, 13), (2, 1)]:
        part = {name: x[:batch, :tokens].copy() for name, x in inputs.items()}
        assert_close(ours(part), theirs(part))


def generate(run, prompt, cache, count):
    """Returns the likeliest tokens in turn, and the outputs of each step."""
    tokens, steps, unseen = list(prompt), [], prompt
    for _ in range(count):
        mask = np.ones([1, len(tokens)], np.int64)
        steps.append(run({"input_ids": np.int64([unseen]), "attention_mask": mask, **cache}))
        logits, *parts = steps[-1]
        cache = dict(zip(cache, parts, strict=True))
        unseen = [int(logits[0, -1].argmax())]
        tokens += unseen
    return tokens[len(prompt) :], steps


@both_exporters
def test_distilgpt2_generates_the_same_tokens(exporter):
    path, inputs = exports.exported(exports.distilgpt2, exporter)
    empty_cache = {name: x[:, :, :0] for name, x in inputs.items() if name.startswith("past")}
    folder = exports.download("distilbert/distilgpt2", "tokenizer.json", "config.json")
    prompt = exports.transformers.AutoTokenizer.from_pretrained(folder).encode("A good compiler is one that")
    (tokens, steps), (expected_tokens, expected_steps) = (
        generate(run, prompt, empty_cache, 32) for run in engines(path)
    )
    assert tokens == expected_tokens
    assert len(set(tokens)) > 5
    for outputs, expected in zip(steps, expected_steps, strict=True):
        assert_close(outputs, expected)


def test_piper_speaks_the_same_without_noise():
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    folder = exports.download("rhasspy/piper-voices", name, f"{name}.json")
    numbers = json.loads((folder / f"{name}.json").read_bytes())["phoneme_id_map"]
    ours, theirs = engines(folder / name)
    for phonemes in ["həlˈoʊ wˈɜːld.", "ɐ ɡˈʊd kəmpˈaɪlɚ ɪz kwˈɪk, ænd ɹˈaɪt."]:  # noqa: RUF001
        ids = np.int64([[numbers[symbol][0] for symbol in "_".join(f"^{phonemes}$")]])
        inputs = {"input": ids, "input_lengths": np.int64([ids.size]), "scales": np.float32([0, 1, 0])}
        # The vocoder amplifies rounding: ONNX Runtime's own samples are up to 2e-4 from those of float64.
        assert_close(ours(inputs), theirs(inputs), tolerance=1e-3)
