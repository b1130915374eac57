"""Softmax, norms and attention are one step each, however they are spelled."""

import json
import re

import pytest
from onnx_text import floats

ATTENTION = """(float[b, 2, {0}, 16] q, float[b, 2, {1}, 16] k, float[b, 2, {1}, 16] v)
    => (float[b, 2, {0}, 16] y) {{
    keys = Transpose<perm = [0, 1, 3, 2]>(k)  scores = MatMul(q, keys)
    p = Softmax(scores)  y = MatMul(p, v) }}"""
NORM = """(float[{0}, 96] x) => (float[{0}, 96] y) <int64[1] axes = {{1}}, float e = {{0.001}}> {{
    m = ReduceMean(x, axes)  d = Sub(x, m)  s = Mul(d, d)  v = ReduceMean(s, axes)
    w = Add(v, e)  r = Sqrt(w)  y = Div(d, r) }}"""


@pytest.fixture
def kernels(ingot):
    """kernels() returns the kind of each step of the package that was compiled last."""

    def call():
        steps = json.loads(ingot("inspect", "module.tar", "--json").stdout)["steps"]
        return [step["kernel"].split("_")[0] for step in steps]

    return call


@pytest.mark.parametrize(("queries", "keys"), [(101, 77), ("n", "m")])
def test_attention_is_one_step_after_its_keys_are_packed(check, kernels, queries, keys):
    sizes = [(101, 77)] if queries == 101 else [(1, 5), (50, 1), (101, 130)]
    samples = [[floats(2, 2, n, 16), floats(2, 2, m, 16), floats(2, 2, m, 16)] for n, m in sizes]
    check(ATTENTION.format(queries, keys), samples)
    assert kernels() == ["transpose", "strips"]


@pytest.mark.parametrize("rows", [1, 101, "n"])
def test_a_norm_that_is_spelled_out_is_one_step(check, kernels, rows):
    check(NORM.format(rows), [[floats(n, 96)] for n in ([3, 70] if rows == "n" else [rows])])
    assert kernels() == ["strips"]


def test_attention_within_windows_needs_no_scatter_and_no_division(check, tmp_path):
    text = """(float[7, 3, 7, 16] x) => (float[3, 49, 16] y) <int64[3] tokens = {3, 49, 16}> {
        windows = Transpose<perm = [1, 0, 2, 3]>(x)  q = Reshape(windows, tokens)
        k = Transpose<perm = [0, 2, 1]>(q)  scores = MatMul(q, k)  p = Softmax(scores)  y = MatMul(p, q) }"""
    check(text, [[floats(7, 3, 7, 16)]], "--dump-code", "tir")
    loops = (tmp_path / "module.tar.tir").read_text()
    assert not re.search(r"out\[broadcast", loops)
    assert not re.search(r"\bk\d+ / 7", loops)


def test_the_pass_can_be_disabled(check, kernels):
    check(NORM.format(9), [[floats(9, 96)]], "--disabled-pass", "strips")
    assert kernels() == ["reduce", "reduce", "map"]
