"""TFLite's layers that keep state, over several inferences."""

import numpy as np
from flatbuffers import flexbuffers
from tflite_builder import NONE, RELU, TANH
from tflite_cases import Cases

case = Cases(draws=3, runs=6)


def weights(m, *shape, gain=1.0):
    if m.dtype.kind == "f":
        return m.constant(m.values(shape, m.dtype) * np.float32(gain / shape[-1] ** 0.5))
    data = np.maximum(m.values(shape, "int8"), -127)
    return m.constant(data, scale=gain * m.random.uniform(0.5, 1.5) / 74 / shape[-1] ** 0.5, zero_point=0)


def bias(m, x, matrix):
    if m.dtype.kind == "f":
        return m.constant(m.values(matrix.shape[:1], m.dtype))
    scale = x.scale * matrix.scale
    return m.constant(
        (m.values(matrix.shape[:1], "float32") / scale).astype("int64" if m.dtype == np.int16 else "int32"),
        scale=scale,
    )


def sequence(m, time_major, is_one_step=False):
    """An input, its batch size, and the axes before the features."""
    batch, steps = m.integer(1, 3), m.integer(1, 6)
    outer = [batch] if is_one_step else [steps, batch] if time_major else [batch, steps]
    return m.input([*outer, m.integer(1, 30)], scale=m.random.uniform(0.01, 0.03) / m.fineness), batch, outer


def lstm_tensors(m, x, batch, coupled=False, peepholes=False, projected=False, cells=None):
    """Inputs 1 to 17, and the two states."""
    cells = cells or m.integer(2, 24)
    outputs = m.integer(2, 9) if projected else cells

    def gates(make, count=4):
        return [None if coupled and gate == 0 else make(gate) for gate in range(count)]

    matrices = gates(lambda _: weights(m, cells, x.shape[-1]))
    tensors = [
        *matrices,
        *gates(lambda _: weights(m, cells, outputs)),
        *gates(lambda _: weights(m, cells) if peepholes else None, 3),
        *gates(lambda gate: bias(m, x, matrices[gate])),
        *([weights(m, outputs, cells, gain=3), weights(m, outputs)] if projected else [None, None]),
    ]
    hidden = m.variable([batch, outputs], scale=m.random.uniform(0.005, 0.008) / m.fineness)
    cell = m.variable(
        [batch, cells], None if m.dtype.kind == "f" else "int16", scale=2.0 ** m.integer(-15, -9)
    )
    return tensors, [hidden, cell]


@case(micro="int8 int16 float32", litert="", draws=5)
def lstm(m):
    time_major = m.choose(True, False)
    x, batch, outer = sequence(m, time_major)
    tensors, state = lstm_tensors(m, x, batch)
    fields = {"fusedActivationFunction": TANH, "cellClip": m.choose(0.0, 0.9, 10.0), "timeMajor": time_major}
    y = m.like(state[0], [*outer, state[0].shape[1]])
    return m.add(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        [x, *tensors, *state, *[None] * 4],
        y,
        "UnidirectionalSequenceLSTM",
        **fields,
    )


@case("LSTM", "UnidirectionalSequenceLSTM", micro="", litert="float32", draws=6)
def lstm_variants(m, options):
    x, batch, _ = sequence(m, False, is_one_step=options == "LSTM")
    tensors, state = lstm_tensors(m, x, batch, *(m.choose(True, False) for _ in range(3)))
    is_normalized = m.choose(True, False)
    norms = [
        weights(m, state[1].shape[1], gain=4) if is_normalized and matrix else None for matrix in tensors[:4]
    ]
    fields = {
        "fusedActivationFunction": m.choose(TANH, TANH, RELU),
        "cellClip": 1.5,
        "projClip": m.choose(0.0, 0.5),
    }
    operator = "LSTM" if options == "LSTM" else "UNIDIRECTIONAL_SEQUENCE_LSTM"
    return m.add(operator, [x, *tensors, *state, *norms], m.tensor([]), options, **fields)


def both_directions(m, kind, inputs, time_major):
    # Otherwise, the reference LSTM finds the second row's state by the width of the merged output.
    merged = time_major and m.choose(True, True, False)
    fields = {"fusedActivationFunction": TANH, "mergeOutputs": merged, "timeMajor": time_major}
    outputs = [m.tensor([]) for _ in range(1 if merged else 2)]
    return m.add(f"BIDIRECTIONAL_SEQUENCE_{kind}", inputs, outputs, f"BidirectionalSequence{kind}", **fields)


@case(micro="", litert="float32")
def bidirectional_lstm(m):
    time_major = m.choose(True, False)
    x, batch, _ = sequence(m, time_major)
    (forward, first), (backward, second) = (
        lstm_tensors(m, x, batch, peepholes=True, cells=11) for _ in range(2)
    )
    return both_directions(m, "LSTM", [x, *forward, *backward, *first, *second, *[None] * 9], time_major)


def rnn_tensors(m, x, batch):
    cells = m.integer(2, 24)
    return [
        weights(m, cells, x.shape[-1]),
        weights(m, cells, cells),
        weights(m, cells),
        m.variable([batch, cells]),
    ]


@case(micro="", litert="float32")
def rnn(m):
    time_major = m.choose(True, False)
    fields = {"fusedActivationFunction": m.choose(TANH, RELU, NONE)}
    (x, batch, _), (step, rows, _) = sequence(m, time_major), sequence(m, True, is_one_step=True)
    return [
        m.add("RNN", [step, *rnn_tensors(m, step, rows)], m.tensor([]), "RNN", **fields),
        m.add(
            "UNIDIRECTIONAL_SEQUENCE_RNN",
            [x, *rnn_tensors(m, x, batch)],
            m.tensor([]),
            "SequenceRNN",
            timeMajor=time_major,
            **fields,
        ),
        *both_directions(
            m, "RNN", [x, *rnn_tensors(m, x, batch), *rnn_tensors(m, x, batch), *[None] * 3], time_major
        ),
    ]


@case(micro="int8 float32", litert="", draws=6)
def svdf(m):
    x, batch, _ = sequence(m, True, is_one_step=True)
    rank, units, memory = m.integer(1, 3), m.integer(2, 20), m.integer(1, 5)
    dtype = m.dtype if m.dtype.kind == "f" else m.choose("int8", "int16")
    fineness = 256 if dtype == "int16" else 1
    history = m.variable([batch, rank * units * memory], dtype, scale=0.05 / fineness)
    data = m.values([rank * units, memory], dtype)
    time_weights = m.constant(data // 16 if dtype == "int16" else data, scale=0.1 / fineness, zero_point=0)
    offsets = m.constant(
        m.values([units], m.dtype if m.dtype.kind == "f" else "int32"), scale=np.float32(0.005 / fineness**2)
    )
    inputs = [x, weights(m, rank * units, x.shape[1]), time_weights, offsets, history]
    y = m.tensor([batch, units], scale=0.03 if dtype == "int16" else 0.5)
    return m.add("SVDF", inputs, y, "SVDF", rank=rank, fusedActivationFunction=m.choose(NONE, RELU))


@case(litert="")
def circular_buffer(m):
    x = m.input([1, 1, m.integer(1, 3), m.integer(2, 20)])
    recent = m.variable([1, m.integer(2, 5), *x.shape[2:]], scale=x.scale, zero_point=x.zero_point)
    return m.conv(m.add("CIRCULAR_BUFFER", [x], recent, bytes(flexbuffers.Dumps({"cycles_max": 1}))), 4)


test_operator = case.as_test()
