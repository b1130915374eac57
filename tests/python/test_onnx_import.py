"""Sequences, optionals, functions and old opsets, in models compiled before their inputs are seen."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx_text import at_opset, floats, parse

import ingot

X = floats(5, 3)


def load(text, opset=18, **flags):
    return ingot.load(ingot.compile(parse(at_opset(opset, text)), **flags), threads=1)


def check(model, inputs, *expected):
    outputs = model.run([np.asarray(value) for value in inputs])
    for output, value in zip(outputs, expected, strict=True):
        assert output.shape == np.shape(value)
        assert_allclose(output, value, rtol=1e-5, atol=1e-6)


def test_a_list_is_edited_at_compile_time():
    model = load(
        """(float[n,5] x) => (seq(float[n,?]) y, int64 length, float[n,?] joined)
        <int64 two = {2}, int64 last = {-1}, int64 first = {0}> {
          pieces = SplitToSequence<axis = -1>(x, two)
          end = SequenceAt(pieces, last)
          longer = SequenceInsert(pieces, end, first)
          shorter = SequenceErase(longer)
          y = SequenceErase(shorter, last)
          length = SequenceLength(longer)
          joined = ConcatFromSequence<axis = 1>(shorter)
        }"""
    )
    assert [port.name for port in model.outputs] == ["y[0]", "y[1]", "length", "joined"]
    check(model, [X.T], X.T[:, 4:], X.T[:, :2], 4, np.roll(X.T, 1, axis=1))


def test_a_sequence_of_open_length():
    model = load(
        """(float[3,n] x, int64 i) => (seq(float[3]) all, float[3] one, float[?] flat, float[3,?] columns) {
          all = SplitToSequence<axis = 1, keepdims = 0>(x)
          one = SequenceAt(all, i)
          more = SequenceInsert(all, one)
          flat = ConcatFromSequence<axis = 0>(all)
          columns = ConcatFromSequence<axis = -1, new_axis = 1>(more)
        }"""
    )
    check(model, [X.T, -2], X, X[-2], X.ravel(), np.vstack([X, X[-2]]).T)
    with pytest.raises(ingot.Error, match="out of range"):
        model.run([X.T, np.int64(5)])


def test_unbind_as_pytorch_exports_it():
    model = load(
        """(float[2,3] x) => (seq(float[3]) y) <int64 one = {1}> {
          y = SplitToSequence<keepdims = 0>(x, one)
        }"""
    )
    check(model, [X[:2]], X[0], X[1])


APPENDING = """(float[{rows},3] x) => (float[?,3] y) <bool go = {{1}}, float[3] start = {{1, 2, 3}}> {{
  rows = SplitToSequence<keepdims = 0>(x)
  count = SequenceLength(rows)
  list = SequenceConstruct(start)
  state = SequenceConstruct(start)
  full, final = Loop(count, go, list, state) <body = b (int64 i, bool c, seq(float[3]) l, seq(float[3]) s)
      => (bool d, seq(float[3]) m, seq(float[3]) t) <int64 zero = {{0}}> {{
    d = Identity(c)
    row = SequenceAt(rows, i)
    before = SequenceAt(s, zero)
    after = Add(before, row)
    t = SequenceConstruct(after)
    k = SequenceInsert(l, row)
    m = SequenceInsert(k, after)
  }}>
  y = ConcatFromSequence<axis = 0, new_axis = 1>(full)
}}"""


@pytest.mark.parametrize(("rows", "lengths"), [("n", [0, 1, 5]), ("2000", [2000])])
def test_a_loop_that_appends_stays_a_loop(rows, lengths):
    model = load(APPENDING.format(rows=rows))
    assert len({call.kernel for call in model.profile([floats(lengths[-1], 3)])}) < 20
    for length in lengths:
        x = np.round(floats(length, 3))
        pairs = np.stack([x, x.cumsum(0) + np.array([1, 2, 3])], axis=1)
        check(model, [x], np.vstack([[1, 2, 3], pairs.reshape(-1, 3)]))


PREPENDING = """(float[3] x, int64 given) => (float[?] y, float[?] sums)
    <bool go = {{1}}, int64 three = {{3}}, int64 zero = {{0}}, int64 last = {{-1}}> {{
  list = SequenceConstruct(x)
  full, sums = Loop({count}, go, list) <body = b (int64 i, bool c, seq(float[?]) l)
      => (bool d, seq(float[?]) m, float sum) {{
    d = Identity(c)
    front = SequenceAt(l, zero)
    twice = Concat<axis = 0>(front, front)
    m = SequenceInsert(l, twice, zero)
    sum = ReduceSum<keepdims = 0>(twice)
  }}>
  y = ConcatFromSequence<axis = 0>(full)
}}"""


def test_other_loops_over_lists_are_unrolled():
    check(
        load(PREPENDING.format(count="three")), [X[0], 0], np.tile(X[0], 15), X[0].sum() * np.array([2, 4, 8])
    )
    with pytest.raises(ingot.Error, match="sequence's length"):
        load(PREPENDING.format(count="given"))


@pytest.mark.parametrize(("other", "copies"), [("n, n", 2), ("n, n, n", 3)])
def test_a_branch_gives_a_sequence(other, copies):
    model = load(
        f"""(float[5,3] x, bool c) => (float[?,3] y) {{
          n = Neg(x)
          list = If(c) <then_branch = t () => (seq(float[5,3]) a) {{ a = SequenceConstruct(x, n) }},
                        else_branch = e () => (seq(float[5,3]) b) {{ b = SequenceConstruct({other}) }}>
          y = ConcatFromSequence<axis = 0>(list)
        }}"""
    )
    check(model, [X, True], np.vstack([X, -X]))
    check(model, [X, False], np.vstack([-X] * copies))


def test_the_run_decides_whether_an_optional_is_empty():
    model = load(
        """(float[5,3] x, bool c) => (float[5,3] y) {
          maybe = If(c) <then_branch = t () => (optional(float[5,3]) a) { a = Optional(x) },
                         else_branch = e () => (optional(float[5,3]) b) { b = Optional<type = float[5,3]>() }>
          has = OptionalHasElement(maybe)
          y = If(has) <then_branch = t () => (float[5,3] v) { v = OptionalGetElement(maybe) },
                       else_branch = e () => (float[5,3] w) { w = Neg(x) }>
        }"""
    )
    check(model, [X, True], X)
    check(model, [X, False], -X)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Relu(list)", "must be a tensor"),
        ("y = SequenceLength(x)", "must be a sequence"),
        ("y = SequenceAt(list, two)", "position 2 is outside"),
        ("y = SequenceAt(list, i)", r"shapes \[3\] and \[6\]"),
        ("none = SequenceEmpty()\ny = ConcatFromSequence<axis = 0>(none)", "sequence is empty"),
        ("none = Optional<type = float[3]>()\ny = OptionalGetElement(none)", "optional is empty"),
        ("zero = Sub(two, two)\ny = SplitToSequence(x, zero)", "not positive"),
    ],
)
def test_misused_sequences_are_refused(body, message):
    with pytest.raises(ingot.Error, match=message):
        load(
            f"""(float[3] x, int64 i) => (float[?] y) <int64 two = {{2}}> {{
              long = Concat<axis = 0>(x, x)
              list = SequenceConstruct(x, long)
              {body}
            }}"""
        )


def function(name, rest, opset=18, overload=""):
    return (
        f'<domain: "local", overload: "{overload}", opset_import: ["" : {opset}, "local" : 1]> {name} {rest}'
    )


def test_functions_nest_with_overloads_defaults_and_their_own_opsets():
    leak = "<slope: float = 0.5> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }"
    model = load(
        """(float[5,3] x) => (float[5,3] given, float[5,3] usual, float[1,5,3] other) {
          given = local.Outer<factor = 0.25>(x)
          usual = local.Outer(x)
          other = local.Inner:old(x)
        }"""
        + function("Outer", "<factor> (a) => (b) { b = local.Inner<slope: float = @factor>(a) }")
        + function("Inner", leak)
        + function("Inner", "(a) => (b) { b = Unsqueeze<axes = [0]>(a) }", opset=11, overload="old")
    )
    check(model, [X], np.maximum(X, X / 4), np.maximum(X, X / 2), X[None])


def test_recursion_is_refused():
    with pytest.raises(ingot.Error, match="'Even' calls itself"):
        load(
            "(float[3] x) => (float[3] y) { y = local.Even(x) }"
            + function("Even", "(a) => (b) { b = local.Odd(a) }")
            + function("Odd", "(a) => (b) { b = local.Even(a) }")
        )


def test_a_graph_cannot_take_its_callers_names_into_a_function():
    with pytest.raises(ingot.Error, match="uses its surroundings"):
        load(
            """(float[3] x, bool c) => (float[3] y) {
              y = local.Either<way = g () => (float[3] r) { r = Neg(x) }>(c)
            }"""
            + function(
                "Either",
                "<way> (x) => (b) { b = If<then_branch: graph = @way, else_branch: graph = @way>(x) }",
            )
        )


def test_scan_8_takes_each_row_backwards_from_its_length():
    model = load(
        """(int64[2] lengths, float[2] start, float[2,4] x) => (float[2] last, float[2,4] sums) {
          last, sums = Scan(lengths, start, x) <num_scan_inputs = 1, directions = [1],
              body = b (float s, float v) => (float t, float u) { t = Add(s, v)  u = Identity(t) }>
        }""",
        opset=8,
    )
    inputs = [np.float32([0, 10]), np.float32([[1, 2, 3, 4], [5, 6, 7, 8]])]
    check(model, [[4, 2], *inputs], [10, 21], [[4, 7, 9, 10], [16, 21, 0, 0]])
    with pytest.raises(ingot.Error, match="a length is more"):
        model.run([np.array([5, 0]), *inputs])


@pytest.mark.parametrize(
    ("opset", "node", "expected"),
    [
        (6, "Add<broadcast = 1, axis = 1>(x, c)", lambda x, c: x + c[:, None]),
        (6, "Mul<broadcast = 1>(x, c)", lambda x, c: x * c),
        (6, "PRelu(x, c)", lambda x, c: np.where(x < 0, x * c[:, None], x)),
        (6, "Dropout<is_test = 1>(x)", lambda x, c: x),
        (1, "Relu<consumed_inputs = [0]>(x)", lambda x, c: np.maximum(x, 0)),
        (3, "Reshape<shape = [0, -1]>(x)", lambda x, c: x.reshape(2, 9)),
        (6, "Dropout(x)", "training mode"),
        (5, "Selu(x)", "Selu before opset 6"),
    ],
)
def test_old_opsets(opset, node, expected):
    text = f"(float[2,3,3] x, float[3] c) => (float[] y) {{ y = {node} }}"
    if isinstance(expected, str):
        with pytest.raises(ingot.Error, match=expected):
            load(text, opset)
    else:
        inputs = [floats(2, 3, 3), floats(3)]
        check(load(text, opset), inputs, expected(*inputs))
