"""ingot-run, which has no library to read NumPy's files with."""

import json
import subprocess

import numpy as np
import pytest
from conftest import PROGRAM
from onnx_text import floats, parse

MODEL = """(float[n, 3] x, int32[n, 3] k) => (float[n, 3] y, int32[n, 3] z) {
  y = Relu(x)
  z = Add(k, k)
}"""
X = floats(4, 3)
K = np.arange(12, dtype=np.int32).reshape(4, 3)


@pytest.fixture
def board(compile_model, tmp_path):
    """board(*flags, status=0) runs ingot-run on MODEL's package."""
    model = parse(MODEL)
    model.graph.node[0].output[0] = model.graph.output[0].name = 'y "\\\n'
    package = compile_model(model)

    def call(*flags, status=0):
        command = [PROGRAM.with_name("ingot-run"), package, *flags]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    return call


@pytest.mark.parametrize(
    ("unnamed", "named"),
    [([], {"k": K, "x": X}), ([X, K], {}), ([], {"x": np.asfortranarray(X), "k": K.astype(">i4")})],
)
def test_inputs_and_outputs(board, tmp_path, unnamed, named):
    np.savez(tmp_path / "in.npz", *unnamed, **named)
    board("--inputs", "in.npz", "--outputs", "out")
    with np.load(tmp_path / "out.npz") as outputs:
        np.testing.assert_array_equal(outputs["output_0"], np.maximum(X, 0), strict=True)
        np.testing.assert_array_equal(outputs["output_1"], 2 * K, strict=True)


def test_a_missing_input_is_zeros_of_the_others_size(board, tmp_path):
    np.savez(tmp_path / "in.npz", x=X)
    assert "'k' was not given" in board("-i", "in.npz", "-o", "out.npz").stderr
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["output_1"], 0 * K, strict=True)


def test_json_agrees_with_ingot_run(board, ingot):
    flags = ["--json", "--profile", "--repeat", "3", "--threads", "2"]
    ours = json.loads(board(*flags).stdout)
    theirs = json.loads(ingot("run", "module.tar", *flags).stdout)
    assert (ours["threads"], len(ours["times_ms"])) == (2, 3)
    assert min(ours["load_ms"], *ours["times_ms"]) > 0
    for key, members in ("outputs", ["name", "dtype", "shape"]), ("profile", ["kernel", "count"]):
        for member in members:
            assert [row[member] for row in ours[key]] == [row[member] for row in theirs[key]]
    assert len(ours["trace"]) == sum(step["count"] for step in ours["profile"])
    text = board("--profile", "--print-time").stdout
    assert ours["profile"][0]["kernel"] in text and "median" in text


@pytest.mark.parametrize(
    ("save", "arrays", "complaint"),
    [
        (np.savez_compressed, {"x": X}, "it is compressed"),
        (np.savez, {"x": X.astype(np.float64)}, "is float64, but the model takes float32"),
        (np.savez, {"w": X}, "the model's inputs are: x, k"),
        (np.savez, {"x": X, "k": K[:2]}, "axis 0 is 'n', which is 4"),
        (np.save, {"arr": X}, "the model has 2 inputs"),
    ],
)
def test_wrong_inputs(board, tmp_path, save, arrays, complaint):
    with (tmp_path / "in").open("wb") as file:
        save(file, **arrays)
    (tmp_path / "out.npz").write_text("earlier")
    assert complaint in board("-i", "in", "-o", "out.npz", status=4).stderr
    assert (tmp_path / "out.npz").read_text() == "earlier"


def test_damaged_files_and_wrong_flags(board, tmp_path):
    path = tmp_path / "in.npz"
    np.savez(path, x=X)
    assert "would overwrite" in board("-i", path, "-o", "in.npz", status=4).stderr
    assert "cannot write" in board("-o", "nowhere/out.npz", status=4).stderr
    whole = path.read_bytes()
    for damaged in b"", whole[:-1], whole[100:], whole.replace(X.tobytes(), (X + 1).tobytes()):
        path.write_bytes(damaged)
        assert "it is damaged" in board("-i", path, status=4).stderr
    assert "positive integer" in board("--repeat", "0", status=2).stderr
    assert "--device" in board("--device", "cpu", status=2).stderr
