"""The kernels that each core has of its own, under QEMU, against the reference kernels.

INGOT_SEED draws other models.
"""

import os
import shutil

import numpy as np
import pytest
from firmware import SANITIZE, STRICT, assert_exact, members
from tflite_builder import RELU, RELU6, VALID, Model, litert_stream, micro_stream, run_micro

SEED = int(os.environ.get("INGOT_SEED", "0"))
M4, M55 = "c -mcpu=cortex-m4", "c -mcpu=cortex-m55"


def awkward_layers(dtype, seed):
    """Ragged tiles and panels, runs that fill no word or vector, borders, and loops entered midway."""
    m = Model(seed + 100 * SEED, dtype)

    def image(channels):
        return m.input([1, m.integer(5, 9), m.integer(5, 15), channels])

    def encoding():
        return {"zero_point": m.choose(128, None)} if dtype == "uint8" else {}

    wide = image(16 * m.integer(1, 3))
    skipped = m.conv(wide, wide.shape[3], activation=RELU, **encoding())
    m.outputs = [
        m.conv(
            image(m.integer(1, 3)), m.integer(2, 9), size=(m.integer(2, 5), 3), stride=(2, 1), **encoding()
        ),
        m.conv(image(m.integer(4, 13)), m.integer(2, 9), dilation=(1, 2), activation=RELU6, **encoding()),
        m.conv(image(m.integer(1, 200)), m.integer(2, 11), size=(1, 1), **encoding()),
        m.arithmetic("ADD", skipped, wide),
        m.conv(wide, wide.shape[3], size=(3, m.integer(2, 7)), groups="depthwise", **encoding()),
        m.conv(image(7), 7, stride=(2, 2), padding=VALID, groups="depthwise", **encoding()),
        m.dense(m.input([1, 16 * m.integer(1, 40)]), m.integer(2, 9), **encoding()),
        m.dense(m.input([m.integer(1, 4), m.integer(1, 300)]), m.integer(2, 9), **encoding()),
        m.pool("MAX_POOL_2D", image(m.integer(1, 20)), size=(3, 3)),
        m.pool("AVERAGE_POOL_2D", image(m.integer(1, 20))),
    ]
    return m


@pytest.fixture
def compare(ingot, run_package, tmp_path):
    def check(model, target, *flags, device="qemu"):
        inputs = model.sample()
        oracle = litert_stream if model.dtype == np.uint8 else micro_stream
        expected = oracle(model.to_bytes())(list(inputs.values()))
        (tmp_path / "model.tflite").write_bytes(model.to_bytes())
        ingot("compile", "model.tflite", "--target", target, *flags)
        assert_exact(run_package("module.tar", inputs, "--device", device), expected)
        return b"".join(
            text for name, text in members(tmp_path / "module.tar").items() if name.endswith(".c")
        )

    return check


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize(("target", "instruction"), [(M4, b"smlad"), (M55, b"vmladava")])
def test_dot_instructions_are_exact(compare, monkeypatch, target, instruction, dtype):
    monkeypatch.setenv("TARGET_CFLAGS", " ".join(STRICT))
    assert instruction in compare(awkward_layers(dtype, 1), target)


@pytest.mark.parametrize("target", ["c -mcpu=cortex-m0", "c -mcpu=cortex-m3", "c -march=rv32imc"])
def test_scalar_kernels_are_exact(compare, target):
    compare(awkward_layers("int8", 2), target)


@pytest.mark.parametrize("goal", ["speed", "ram", "flash"])
def test_each_goal_is_exact(compare, goal):
    compare(awkward_layers("int8", 3), M4, "--optimize", goal)


@pytest.mark.parametrize("target", [M4, M55])
@pytest.mark.parametrize(
    ("compiler", "flags"), [("clang-19", "-O2"), ("", "-O0"), ("", "-Os -fno-omit-frame-pointer")]
)
def test_the_assembly_suits_other_compilers_and_flags(compare, monkeypatch, target, compiler, flags):
    if compiler and not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    monkeypatch.setenv("TARGET_CC", compiler)
    monkeypatch.setenv("TARGET_CFLAGS", " ".join([*STRICT, flags]))
    compare(awkward_layers("int8", 4), target)


@pytest.mark.parametrize("target", [M4, M55])
def test_the_same_sources_run_on_any_processor(compare, monkeypatch, target):
    monkeypatch.setenv("CFLAGS", " ".join([*STRICT, *SANITIZE, "-O0"]))
    compare(awkward_layers("int8", 5), target, device="cpu")


@pytest.mark.parametrize(("weight", "depth"), [(127, 516), (127, 520), (-127, 520), (-128, 64)])
def test_extreme_sums_are_exact(ingot, run_package, tmp_path, weight, depth):
    """Two channels share a word only while their sums fit in 24 bits, and no weight is -128."""
    m = Model(6)
    x = m.input([3, depth], zero_point=0)
    m.outputs = [m.dense(x, 4)]
    [weights] = [tensor for tensor in m.tensors if tensor.shape == [4, depth]]
    weights.data[:] = weight
    weights.data[0, ::2] = -1
    m.outputs[0].scale = x.scale * np.float32(weights.scale.max() * depth * 256)
    inputs = {x.name: np.repeat(np.int8([[-128], [127], [60]]), depth, axis=1)}
    (tmp_path / "model.tflite").write_bytes(m.to_bytes())
    ingot("compile", "model.tflite", "--target", M4)
    assert_exact(run_package("module.tar", inputs, "--device", "qemu"), run_micro(m, inputs))
