"""Open dimensions, sizes that depend on data, branches and loops, through the command line."""

import json
import urllib.request
from itertools import accumulate

import numpy as np
import pytest
from onnx_text import RANDOM, floats, parse

FIXED_SHAPE_FLAGS = [[], ["--executor", "vm"], ["--target", "c"]]


SUM = "(float[n, m] a, float[n, m] b) => (float[n, m] y) { y = Add(a, b) }"


def test_bounds_allow_a_fixed_workspace(check, failure, ingot):
    flags = ["--input-shapes", "a:[<=8,?] b:[-1,3]"]
    check(SUM, [(floats(n, 3), floats(n, 3)) for n in (0, 1, 8)], *flags)
    assert "8" in failure(a=floats(9, 3), b=floats(9, 3))
    assert "'b'" in failure(a=floats(2, 3), b=floats(4, 3))
    assert json.loads(ingot("compile", "model.onnx", "--json", *flags).stdout)["executor"] == "aot"
    assert json.loads(ingot("compile", "model.onnx", "--json").stdout)["executor"] == "vm"
    assert (
        "at most 2" in ingot("compile", "model.onnx", "--input-shapes", "a:[<=2,3] b:[4,3]", status=4).stderr
    )


def test_non_zero_and_compress(check):
    text = """(float[n, 7] x, bool[m] keep) => (int64[2, ?] where, float[?, 7] rows) {
        where = NonZero(x)
        rows = Compress<axis = 0>(x, keep)
    }"""
    shares = [(0, 0.5), (1, 1), (5, 0), (9, 0.5), (700, 0.1), (6000, 0.9)]
    check(text, [(floats(n, 7) * (RANDOM.random((n, 7)) < p), RANDOM.random(n // 2) < p) for n, p in shares])


@pytest.mark.parametrize("attributes", ["exclusive = 0", "exclusive = 1, reverse = 1"])
def test_long_running_sums(check, attributes):
    text = f"(int64[n, 3] x) => (int64[n, 3] y) <int64 axis = {{0}}> {{ y = CumSum<{attributes}>(x, axis) }}"
    check(text, [(RANDOM.integers(-9, 9, (n, 3)),) for n in (1, 32, 33, 40_000)])


def test_shapes_from_data(check, failure):
    text = """(float[n] x, int64[2] shape, int64[1] end, int64[1] times, int64 limit)
        => (float[?, ?] folded, float[?] head, float[?] tiled, int64[?] range)
        <int64[1] start = {1}, int64 first = {2}, int64 step = {3}> {
        folded = Reshape(x, shape)
        head = Slice(x, start, end)
        tiled = Tile(head, times)
        range = Range(first, limit, step)
    }"""
    x = floats(12)
    cases = [([3, 4], 5, 2, 12), ([-1, 2], -2, 0, 2), ([0, -1], 2**63 - 1, 1, -7), ([2, -1], -99, 3, 3)]
    check(text, [(x, shape, [end], [times], limit) for shape, end, times, limit in cases])
    assert "Reshape_0" in failure(x=x, shape=[5, -1], end=[1], times=[1], limit=1)
    assert "Reshape_0" in failure(x=x, shape=[2**32 + 3, 4], end=[1], times=[1], limit=1)
    assert "Tile_2" in failure(x=x, shape=[3, 4], end=[1], times=[-1], limit=1)


def test_a_count_of_flags_is_bounded(check):
    text = """(bool[9] flags) => (float[?, 2] y) <int64[1] two = {2}> {
        ones = Cast<to = 7>(flags)
        count = ReduceSum(ones)
        shape = Concat<axis = 0>(count, two)
        y = ConstantOfShape(shape)
    }"""
    check(text, [(np.arange(9) < n,) for n in (0, 4, 9)], "--executor", "aot")


@pytest.mark.parametrize("flags", FIXED_SHAPE_FLAGS, ids=" ".join)
def test_a_branch_inside_a_while_loop(check, flags):
    text = """(float[3] x, int64 most) => (float[3] y) <float limit = {100}, bool yes = {1}> {
        y = Loop(most, yes, x) <body = body(int64 i, bool go, float[3] v) => (bool more, float[3] next) {
            total = ReduceSum<keepdims = 0>(v)
            zero = Constant<value_float = 0.0>()
            negative = Less(total, zero)
            next = If(negative) <then_branch = a() => (float[3] p) { p = Abs(v) },
                                 else_branch = b() => (float[3] q) { q = Add(v, v) }>
            more = Less(total, limit)
        }>
    }"""
    x = np.float32([1, -5, 2])
    check(text, [(x, 0), (x, 2), (x, 2**63 - 1), (-x, 50)], *flags)


@pytest.mark.parametrize("flags", FIXED_SHAPE_FLAGS, ids=" ".join)
def test_a_counted_loop_as_exporters_write_it(check, flags):
    text = """(float[4, 2] x, float[2] start) => (float[2] y, float[4, 2] steps)
        <int64 count = {4}, bool yes = {1}> {
        y, steps = Loop(count, yes, start) <body = body(int64 i, bool go, float[2] v)
            => (bool more, float[2] next, float[2] next) {
            row = Gather(x, i)
            next = Sub(row, v)
            more = Identity(go)
        }>
    }"""

    def reference(x, start):
        steps = np.array(list(accumulate(x, lambda v, row: row - v, initial=start))[1:])
        return steps[-1], steps

    check(text, [(floats(4, 2), floats(2))], *flags, reference=reference)


def test_a_loop_that_grows_and_stacks(check):
    text = """(float[n] x, int64 count) => (float[?] grown, float[?] sums) {
        grown, sums = Loop(count, "", x) <body = body(int64 i, bool go, float[?] v)
            => (bool go, float[?] next, float sum) {
            next = Concat<axis = 0>(v, x)
            sum = ReduceSum<keepdims = 0>(next)
        }>
    }"""

    def reference(x, count):
        return np.tile(x, count + 1), np.arange(2, count + 2, dtype=np.float32) * x.sum()

    check(text, [(floats(3), 0), (floats(1), 1), (floats(20), 5)], reference=reference)


def test_a_loop_that_never_runs_checks_nothing(run_model):
    model = parse("""(int64 n, int64 at, float[2] x) => (float y) {
        zero = Constant<value = float {0}>()
        y = Loop<body = step(int64 i, bool go, float sum) => (bool more, float next) {
            more = Identity(go)
            picked = Gather(x, at)
            next = Add(sum, picked)
        }>(n, "", zero)
    }""")
    x = np.array([2, 3], np.float32)
    assert run_model(model, {"n": np.array(0), "at": np.array(9), "x": x}) == [0]
    assert run_model(model, {"n": np.array(2), "at": np.array(1), "x": x}) == [6]


def test_a_while_loop_that_stacks(check):
    text = """(int64 limit) => (int64[?] counts) <bool yes = {1}> {
        counts = Loop("", yes) <body = body(int64 i, bool go) => (bool more, int64 count) {
            more = Less(i, limit)
            count = Mul(i, i)
        }>
    }"""
    check(text, [(0,), (5,), (3000,)], reference=lambda limit: [np.arange(limit + 1) ** 2])


@pytest.mark.parametrize(("steps", "flags"), [("n", []), (5, ["--executor", "aot"]), (5, ["--target", "c"])])
def test_scan(check, steps, flags):
    text = f"""(float[2] start, float[2, {steps}] x) => (float[2] last, float[2, {steps}] sums) {{
        last, sums = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [-1], scan_output_directions = [1],
            body = body(float[2] sum, float[2] column) => (float[2] next, float[2] next) {{
                next = Add(sum, column)
            }}>
    }}"""

    def reference(start, x):
        sums = start[:, None] + x[:, ::-1].cumsum(1)[:, ::-1]
        return sums[:, 0], sums

    check(text, [(floats(2), floats(2, 5))], *flags, reference=reference)


def squeeze_if_single(source, result):
    """What PyTorch exports for `source.squeeze(0)`."""
    return f"""
        {result}_size = Shape<end = 1>({source})
        {result}_single = Equal({result}_size, one)
        {result} = If({result}_single) <
            then_branch = a() => (float[] {result}_p) {{ {result}_p = Squeeze({source}, zero) }},
            else_branch = b() => (float[] {result}_q) {{ {result}_q = Identity({source}) }}>"""


def test_many_branches_that_differ_in_rank(check):
    count = 14  # more than forks within forks could take
    text = "".join(
        f"{squeeze_if_single(f'x{k}', f's{k}')} r{k} = ReduceSum<keepdims = 0>(s{k}, zero)"
        f" m{k} = Abs(r{k}) t{k} = ReduceMax<keepdims = 0>(m{k})"
        for k in range(count)
    )
    inputs = ", ".join(f"float[?, 2] x{k}" for k in range(count))
    text += f" y = Sum({', '.join(f't{k}' for k in range(count))})"
    samples = [[floats(1 + (k + shift) % 2, 2) for k in range(count)] for shift in (0, 1)]
    check(f"({inputs}) => (float y) <int64[1] zero = {{0}}, int64[1] one = {{1}}> {{ {text} }}", samples)


def test_a_branch_that_cannot_be_typed_fails_the_run(check, failure):
    text = f"""(float[n, 2, 3] x) => (float[3, 2] y) <int64[1] zero = {{0}}, int64[1] one = {{1}}> {{
        {squeeze_if_single("x", "matrix")}
        y = Transpose<perm = [1, 0]>(matrix)
    }}"""
    check(text, [(floats(1, 2, 3),)])
    assert "cannot run" in failure(x=floats(2, 2, 3))


def test_a_rank_that_differs_beyond_an_outer_branch(check):
    text = f"""(float[n, 2] x, bool flag) => (float[?] y)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] flat = {{-1}}> {{
        either = If(flag) <then_branch = c() => (float[] s) {{ {squeeze_if_single("x", "s")} }},
                           else_branch = d() => (float[] t) {{ t = Neg(x) }}>
        sums = ReduceSum(either, zero)
        y = Reshape(sums, flat)
    }}"""
    check(text, [(floats(n, 2), flag) for n in (1, 3) for flag in (True, False)])


@pytest.fixture
def minilm(tmp_path):
    address = "https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx"
    pytest.importorskip("onnxruntime")
    try:
        with urllib.request.urlopen(address, timeout=60) as response:
            (tmp_path / "minilm.onnx").write_bytes(response.read())
    except OSError as error:
        pytest.skip(f"needs the Hugging Face hub ({error})")
    return tmp_path / "minilm.onnx"


def test_minilm_as_published(minilm, ingot, run_package, failure):
    session = pytest.importorskip("onnxruntime").InferenceSession(minilm)
    ingot("compile", minilm)

    def sample(batch, tokens):
        mask = np.int64(np.arange(tokens) < RANDOM.integers(1, tokens + 1, (batch, 1)))
        ids = RANDOM.integers(1000, 30000, mask.shape) * mask
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}

    for shape in [(1, 1), (1, 512), (2, 17), (3, 128), (4, 2), (5, 63), (6, 33), (7, 7), (8, 1), (8, 512)]:
        inputs = sample(*shape)
        (output,), (expected,) = run_package("module.tar", inputs), session.run(None, inputs)
        np.testing.assert_allclose(output, expected, atol=2e-4 * np.abs(expected).max(), strict=True)
    assert "sequence_length" in failure(**sample(1, 513))
