"""Channels that are constant or unread are removed, and the results stay what they were."""

import json

import numpy as np
import pytest
import tflite_builder
from firmware import assert_exact, onnx_model
from onnx.reference import ReferenceEvaluator
from tflite_builder import NONE, RELU, RELU6, SAME, VALID

TARGETS = ["c", "llvm"]


def parameters(model, y):
    """The weights, with output channels first, and the bias of the layer that gives `y`."""
    [(operator, (_, weights, bias), *_)] = [layer for layer in model.operators if y in layer[2]]
    return weights.data.transpose(3, 1, 2, 0) if "DEPTHWISE" in operator else weights.data, bias.data


def silence(model, y, channels):
    parameters(model, y)[0][channels] = 0
    return y


def ignore(model, y, channels):
    parameters(model, y)[0][..., channels] = 0
    return y


@pytest.fixture
def macs(ingot):
    """macs(model file, *flags) compiles it, and returns the MACs of each step that has any."""

    def call(path, *flags):
        # Without bands, in which a step has only a share of its layer's work.
        steps = json.loads(ingot("compile", path, "--json", "--optimize", "speed", *flags).stdout)["steps"]
        return [step["macs"] for step in steps if step["macs"]]

    return call


@pytest.fixture
def check(macs, run_package, tmp_path):
    """check(model, target) compares it with TFLite Micro, and returns its total MACs."""

    def call(model, target="c"):
        (tmp_path / "model.tflite").write_bytes(model.to_bytes())
        # Channels are kept in fours, as they are for C.
        counts = macs("model.tflite", "--target", target, "--pass-config", "tir.disable_vectorize=1")
        inputs = model.sample()
        if target != "c":
            macs("model.tflite", "--target", target)
        outputs = run_package("module.tar", inputs, "--device", "qemu" if "cortex" in target else "cpu")
        assert_exact(outputs, tflite_builder.run_micro(model, inputs))
        return sum(counts)

    return call


def network(channels=48, side=6):
    model = tflite_builder.Model(3)
    return model, model.conv(model.input([1, side, side, 8]), channels, (1, 1))


@pytest.mark.parametrize("target", TARGETS)
def test_constant_channels_join_the_next_bias(check, target):
    model, x = network()
    silence(model, x, slice(1, 36))
    model.outputs = [model.conv(model.pool("MAX_POOL_2D", x), 5, (1, 1))]
    assert check(model, target) == (36 * 8 + 9 * 5) * 16  # 13 channels, and 3 to fill up


@pytest.mark.parametrize("target", [*TARGETS, "c -mcpu=cortex-m4", "c -mcpu=cortex-m55"])
@pytest.mark.parametrize("stride", [1, 2])
def test_they_pass_through_padded_layers(check, target, stride):
    model, x = network(64, 12)
    silence(model, x, slice(0, 48))
    model.outputs = [model.conv(model.conv(x, 64, groups="depthwise"), 4, stride=(stride, stride))]
    assert check(model, target) == 144 * (8 + 9 + 9 * 4 // stride**2) * 16


def test_a_border_that_outweighs_the_gain_is_not_stored(check):
    model, x = network(16)
    silence(model, x, slice(0, 4))
    model.outputs = [model.conv(model.conv(x, 16, groups="depthwise"), 64, (1, 1))]
    assert check(model) == 36 * (8 + 9 + 64) * 16


def test_channels_that_always_saturate_are_constant(check):
    model, x = network(16)
    parameters(model, x)[1][:8] = [10**6, -(10**6)] * 4
    model.outputs = [model.conv(x, 5, (1, 1))]
    assert check(model) == 36 * (8 + 5) * 8


def test_a_channel_that_one_input_in_many_moves_stays(macs, run_package, tmp_path):
    model = tflite_builder.Model(3)
    x = model.input([1, 16], scale=1, zero_point=0)
    hidden = model.dense(x, 8, per_channel=False)
    weights, bias = parameters(model, hidden)
    weights[:], bias[:] = 1, -16 * 127 + 100
    hidden.scale, hidden.zero_point = model.operators[0][1][1].scale[0], -128
    model.outputs = [model.dense(hidden, 4)]
    (tmp_path / "model.tflite").write_bytes(model.to_bytes())
    assert sum(macs("model.tflite", "--target", "c")) == (16 + 4) * 8
    inputs = {x.name: np.full([1, 16], 127, np.int8)}
    assert_exact(run_package("module.tar", inputs), tflite_builder.run_micro(model, inputs))


def test_unread_channels_go_with_what_only_they_read(check):
    model, x = network(16)
    middle = model.conv(x, 16, (1, 1))
    parameters(model, middle)[0][:8, ..., 4:] = 0
    model.outputs = [ignore(model, model.conv(middle, 5, (1, 1)), slice(8, 16))]
    assert check(model) == 36 * (8 * 4 + 4 * 8 + 8 * 5)


def test_a_layer_that_reads_only_constants_is_constant(check):
    model, x = network(16)
    middle = model.conv(silence(model, x, slice(0, 8)), 16, (1, 1))
    parameters(model, middle)[0][:12, ..., 8:] = 0
    model.outputs = [model.dense(middle, 5)]
    assert check(model) == 36 * (8 * 8 + 8 * 4 + 4 * 5)


def test_a_sum_is_constant_only_where_both_sides_are(check):
    model, x = network(16)
    branch = model.conv(silence(model, x, slice(0, 8)), 16, (1, 1))
    joined = model.arithmetic("ADD", x, silence(model, branch, slice(4, 12)))
    model.outputs = [model.conv(joined, 5, (1, 1))]
    assert check(model) == 36 * (8 + 12 + 5) * 12


def test_an_output_keeps_its_channels(check):
    model, x = network(16)
    model.outputs = [silence(model, x, slice(0, 8)), model.conv(x, 5, (1, 1))]
    assert check(model) == 36 * (8 + 5) * 16


def sparse_layer(model, x, channels, **options):
    y = model.conv(x, channels, activation=model.choose(NONE, RELU, RELU6), **options)
    share = model.choose(0, 0.2, 0.9) if "groups" in options else model.choose(0.3, 0.7, 0.9)
    silence(model, y, model.random.random(channels) < share)
    parameters(model, y)[1][model.random.random(channels) < 0.1] = model.choose(-(10**7), 10**7)
    return y if "groups" in options else ignore(model, y, model.random.random(x.shape[3]) < 0.15)


def sparse_block(model, x):
    size = model.choose((1, 1), (3, 3), (2, 3), (5, 5))
    window = {
        "size": size,
        "stride": model.choose((1, 1), (1, 1), (2, 1), (2, 2)),
        "padding": model.choose(SAME, SAME, VALID) if min(x.shape[1:3]) > 5 else SAME,
    }
    kind = model.choose("conv", "conv", "depthwise", "depthwise", "pool", "residual", "gate")
    if kind == "conv":
        return sparse_layer(model, x, model.choose(24, 37, 48), **window)
    if kind == "depthwise":
        return sparse_layer(model, x, x.shape[3], groups="depthwise", **window)
    if kind == "pool":
        return model.pool(model.choose("MAX_POOL_2D", "AVERAGE_POOL_2D"), x, **window)
    if kind == "residual":
        return model.arithmetic("ADD", x, sparse_layer(model, x, x.shape[3], size=size))
    means = model.reduce("MEAN", x, [1, 2], keep_dims=True)
    return model.arithmetic("MUL", x, sparse_layer(model, means, x.shape[3], size=(1, 1)))


@pytest.mark.parametrize("seed", range(12))
def test_sparse_networks_are_exact(check, macs, seed):
    model = tflite_builder.Model(seed)
    x = sparse_layer(model, model.input([1, model.integer(7, 14), model.integer(7, 14), 3]), 40)
    for _ in range(4):
        x = sparse_block(model, x)
    model.outputs = [model.choose(model.conv, model.dense)(sparse_layer(model, x, 48), 6)]
    target = TARGETS[seed % 2]
    assert check(model, target) < sum(macs("model.tflite", "--target", target, "--disabled-pass", "prune"))


def float_network(shape):
    """Three padded convolutions, with three quarters of the filters of the first two zero."""
    random = np.random.default_rng(5)
    constants, nodes, name = {}, [], "x"
    for layer, (filters, depth) in enumerate([(64, 8), (128, 64), (32, 128)]):
        weights = np.float32(random.normal(0, 0.1, (filters, depth, 3, 3)))
        weights[(np.arange(filters) % 4 > 0) & (layer < 2)] = 0
        constants |= {f"w{layer}": weights, f"b{layer}": np.float32(random.normal(0, 1, filters))}
        nodes.append(("Conv", [name, f"w{layer}", f"b{layer}"], f"sums{layer}", {"pads": [1] * 4}))
        nodes.append(("Relu", [f"sums{layer}"], name := f"y{layer}"))
    x = np.float32(random.normal(0, 1, (1, 8, 22, 18)))
    model = onnx_model(nodes, {"x": x}, ["sums2"], constants)
    for dimension, size in zip(model.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
        if isinstance(size, str):
            dimension.dim_param = size
    return model, x


@pytest.mark.parametrize(
    ("shape", "share"), [((1, 8, 22, 18), 0.2), (("batch", 8, 22, 18), 0.2), ((1, 8, "h", "w"), 0.8)]
)
def test_floats_are_close(run_model, macs, shape, share):
    model, x = float_network(shape)
    [expected] = ReferenceEvaluator(model).run(None, {"x": x})
    np.testing.assert_allclose(run_model(model, {"x": x})[0], expected, atol=2e-4)
    direct = ["model.onnx", "--pass-config", "ingot.winograd=0"]
    assert sum(macs(*direct)) < share * sum(macs(*direct, "--disabled-pass", "prune"))


def test_a_nan_spreads_as_far_as_before(run_model):
    model, x = float_network((1, 8, 22, 18))
    x[0, 3, 10, 9] = np.nan
    [found] = run_model(model, {"x": x}, ["--pass-config", "ingot.winograd=0"])
    expected = np.zeros(found.shape, bool)
    expected[..., 7:14, 6:13] = True
    np.testing.assert_array_equal(np.isnan(found), expected)
