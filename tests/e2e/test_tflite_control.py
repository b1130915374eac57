"""IF and WHILE, whose bodies are further subgraphs of the file."""

import numpy as np
import pytest
from tflite_builder import Model


def part(build):
    model = Model(dtype="float32")
    model.outputs = [build(model, model.input([3]))]
    return model


def sum_is_below(model, x, limit):
    operands = [model.reduce("SUM", x, [0]), model.constant(np.float32(limit))]
    return model.add("LESS", operands, model.tensor([], "bool"))


def doubling(body=2):
    """while sum(x) < 100: x = abs(x) if sum(x) < 0 else x + x"""
    loop = {"condSubgraphIndex": 1, "bodySubgraphIndex": body}
    branch = {"thenSubgraphIndex": 3, "elseSubgraphIndex": 4}
    model = part(lambda m, x: m.add("WHILE", [x], m.like(x), "While", **loop))
    model.subgraphs = [
        part(lambda m, x: sum_is_below(m, x, 100)),
        part(lambda m, x: m.add("IF", [sum_is_below(m, x, 0), x], m.like(x), "If", **branch)),
        part(lambda m, x: m.add("ABS", [x], m.like(x))),
        part(lambda m, x: m.arithmetic("ADD", x, x)),
    ]
    return model.to_bytes()


@pytest.mark.parametrize("target", ["llvm", "c"])
def test_a_branch_inside_a_loop(ingot, run_package, tmp_path, target):
    (tmp_path / "model.tflite").write_bytes(doubling())
    ingot("compile", "model.tflite", "--target", target)
    for x, y in [([1, -5, 2], [16, 80, 32]), ([60, -10, 0], [120, -20, 0]), ([99, 1, 0], [99, 1, 0])]:
        np.testing.assert_array_equal(run_package("module.tar", {"tensor0": np.float32(x)})[0], y)


@pytest.mark.parametrize(("body", "message"), [(0, "nesting"), (9, "subgraph"), (1, "would be bool")])
def test_a_wrong_body_is_refused(ingot, tmp_path, body, message):
    (tmp_path / "model.tflite").write_bytes(doubling(body))
    assert message in ingot("compile", "model.tflite", status=4).stderr
