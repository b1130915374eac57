"""`ingot verify`, with faults that a wrapper of the C compiler puts into the generated code."""

import json
import os
import sys

import numpy as np
import onnx
import pytest
from firmware import Classifier, float_network, onnx_model

FAULTY_COMPILER = """#!{python}
import os, pathlib, sys
for path in pathlib.Path().rglob("*_lib*.c"):
    functions = path.read_text().split("\\n}}\\n")
    wrong = [text.replace("0.375", "0.875") if {condition} else text for text in functions]
    path.write_text("\\n}}\\n".join(wrong))
os.execvp("gcc", ["gcc", *sys.argv[1:]])
"""


@pytest.fixture
def verify(ingot, tmp_path):
    def call(model, *flags, **options):
        onnx.save(model, tmp_path / "model.onnx")
        return json.loads(ingot("verify", "model.onnx", "--json", *flags, **options).stdout)

    return call


def shifted(*tail):
    """Scaling, then a shift, which a softmax would hide."""
    nodes = [("Mul", ["x", "factor"], "scale"), ("Add", ["scale", "amount"], "shift"), *tail]
    constants = {"factor": np.float32(2.625), "amount": np.float32(0.375)}
    return onnx_model(nodes, {"x": np.zeros((3, 5), np.float32)}, [nodes[-1][2]], constants)


def with_fault(folder, condition):
    path = folder / "faulty-cc"
    path.write_text(FAULTY_COMPILER.format(python=sys.executable, condition=condition))
    path.chmod(0o755)
    return {**os.environ, "CC": str(path)}


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--executor graph",
        "--target-llvm-mtriple aarch64-linux-gnu --device qemu",
        "--target c",
        "--target c --target-c-mcpu cortex-m4 --device qemu",
    ],
)
def test_integers_agree_exactly_on_any_device(ingot, tmp_path, flags):
    report = json.loads(ingot("verify", Classifier(tmp_path).path, "--json", *flags.split()).stdout)
    assert report["agrees"]
    assert [layer["error"] for layer in report["layers"]] == [0] * 7


def test_a_tolerance_of_zero_finds_the_first_approximation(ingot, verify):
    model = shifted(("Tanh", ["shift"], "bend"), ("Neg", ["bend"], "flip"))
    assert verify(model)["agrees"]
    report = verify(model, "--tolerance=0", status=4)
    assert report["first_difference"]["layer"] == "bend"
    assert 0 < report["first_difference"]["error"] < 1e-6
    assert "first layer that differs is 'bend'" in ingot("verify", "model.onnx", "--tol=0", status=4).stderr
    assert "--tolerance" in ingot("verify", "model.onnx", "--tolerance=nan", status=2).stderr


def test_a_softmax_does_not_hide_a_fault(verify, tmp_path):
    model = shifted(("Softmax", ["shift"], "shares"))
    report = verify(model, "--target=c", status=4, env=with_fault(tmp_path, "True"))
    assert report["outputs"][0]["agrees"]
    assert report["first_difference"]["layer"] == "shift"
    assert not report["first_difference"]["needs_earlier_layers"]


def test_a_fault_that_needs_fusion_is_found_by_bisection(verify, tmp_path):
    model = shifted(("Neg", ["shift"], "flip"), ("Abs", ["flip"], "size"))
    report = verify(model, "--target=c", status=4, env=with_fault(tmp_path, "'2.625' in text"))
    assert [layer["agrees"] for layer in report["layers"]] == [True] * 4
    assert report["first_difference"]["layer"] == "shift"
    assert report["first_difference"]["needs_earlier_layers"]


def test_indices_are_valid_and_sizes_may_be_open(ingot, verify, tmp_path):
    model, inputs, _ = float_network()
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_param = "count"
    report = verify(model)
    assert report["agrees"]
    assert report["inputs"][1] == {"name": "rows", "shape": [32]}
    np.savez(tmp_path / "in.npz", **inputs)
    assert verify(model, "--inputs=in.npz")["outputs"][1]["shape"] == [2, 6]
    np.savez(tmp_path / "in.npz", **inputs | {"rows": np.array([7])})
    assert "cannot run on these inputs" in ingot("verify", "model.onnx", "-i", "in.npz", status=4).stderr
