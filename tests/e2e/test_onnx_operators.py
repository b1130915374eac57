"""What onnx's node cases leave out: open shapes, C, the other executors, long inputs and bad indices."""

import numpy as np
import pytest
from onnx_text import RANDOM, assert_close, at_opset, floats, parse

EXECUTORS = [[], ["--executor", "graph"], ["--executor", "vm"], ["--target", "c"]]


def integers(high, *shape):
    return RANDOM.integers(0, high, shape)


@pytest.mark.parametrize("flags", [*EXECUTORS, ["--target", "c", "--executor", "graph"]], ids=" ".join)
def test_kernels_under_each_executor(check, flags):
    text = """(float[3, 40, 5] x, int64[7, 1] places, float[7, 40, 5] updates)
              => (float[] joined, int64[] positions, float[] sums, float[] determinants) {
        k = Constant<value_ints = [5]>()
        axis = Constant<value_int = 1>()
        best, positions = TopK<axis = 1>(x, k)
        totals = CumSum(x, axis)
        joined = Concat<axis = 1>(totals, best, x)
        sums = ScatterND<reduction = "add">(totals, places, updates)
        determinants = Det(best)
    }"""
    check(text, [[floats(3, 40, 5), integers(3, 7, 1), floats(7, 40, 5)]], *flags)


def test_top_k_of_open_rows_with_a_count_from_data(check, failure):
    text = "(int64[n, m] x, int64[1] k) => (int64[] y, int64[] i) { y, i = TopK<largest = 0>(x, k) }"
    check(text, [[integers(9, n, m), [k]] for n, m, k in [(1, 1, 1), (40, 300, 17), (2, 70, 70), (2, 3, 1)]])
    assert "cannot be chosen" in failure(x=integers(9, 2, 3), k=[4])


@pytest.mark.parametrize(("output", "flags"), [("kept", []), ("total", ["--target", "c"])])
def test_suppression(check, output, flags):
    text = f"""(float[2, 60, 4] boxes, float[2, 3, 60] scores, float least) => (int64[] {output}) {{
        most = Constant<value_ints = [9223372036854775807]>()
        overlap = Constant<value_float = 0.2>()
        kept = NonMaxSuppression(boxes, scores, most, overlap, least)
        total = ReduceSumSquare(kept)
    }}"""
    check(text, [[floats(2, 60, 4), floats(2, 3, 60), np.float32(least)] for least in (-9, 1)], *flags)


def test_unique_rows_of_an_open_matrix(check):
    def reference(x):
        return np.unique(x, return_index=True, return_inverse=True, return_counts=True, axis=0)

    text = """(int64[n, m] x) => (int64[] y, int64[] i, int64[] j, int64[] c) {
        y, i, j, c = Unique<axis = 0>(x)
    }"""
    check(text, [[integers(3, *shape)] for shape in [(1, 1), (50, 3), (0, 2)]], reference=reference)


def test_a_scatter_checks_its_indices(check, failure):
    text = "(float[n, 3] x, int64[m, 1] i, float[m, 3] u) => (float[] y) { y = ScatterND(x, i, u) }"
    check(
        text,
        [
            [floats(5, 3), np.array([[-1], [2]]), floats(2, 3)],
            [floats(2, 3), integers(1, 0, 1), floats(0, 3)],
        ],
    )
    for rows in (5, 0):
        assert "out of range" in failure(x=floats(rows, 3), i=[[5]], u=floats(1, 3))


def spectrum(x):
    return np.stack([x.real, x.imag], -1).astype(np.float32)


FOURIER = """(float[n, {length}, 2] x) => (float[] y, float[] z) {{
    y = DFT<inverse = 1>(x)
    z = DFT<inverse = 1, onesided = 1>(x)
}}"""


def inverses(x):
    signal = x[..., 0] + 1j * x[..., 1]
    return [spectrum(np.fft.ifft(signal)), np.fft.irfft(signal)[..., None].astype(np.float32)]


@pytest.mark.parametrize("length", [67, 257, 400, 4096])
def test_long_fourier_transforms(check, length):
    check(FOURIER.format(length=length), [[floats(3, length, 2)]], reference=inverses)


def test_a_fourier_transform_of_open_length(check):
    check(FOURIER.format(length="m"), [[floats(2, m, 2)] for m in (2, 7, 360, 512)], reference=inverses)


def test_a_spectrogram(check):
    text = """(float[1, n, 1] x, float[512] window) => (float[] y) {
        step = Constant<value_int = 160>()
        y = STFT(x, step, window)
    }"""
    check(text, [[floats(1, n, 1), floats(512) / 32] for n in (512, 2000)])


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample_between_convolutions(check, padding):
    text = f"""(float[2, 3, h, w] x, float[5, 3, 1, 1] weights, float[2, 3, m, 2] grid) => (float[] y) {{
        features = Conv(x, weights)
        y = GridSample<padding_mode = "{padding}">(features, grid)
    }}"""
    check(text, [[floats(2, 3, 4, 6), floats(5, 3, 1, 1), floats(2, 3, 7, 2)]])


@pytest.mark.parametrize("attributes", ["sampling_ratio = 2", 'mode = "avg"', 'mode = "max"'])
def test_roi_align(check, attributes):
    text = f"""(float[2, 3, 9, 11] x, float[n, 4] regions, int64[n] images) => (float[] y) {{
        y = RoiAlign<output_height = 2, output_width = 3, {attributes}>(x, regions, images)
    }}"""
    regions = np.float32([[0, 0, 10, 8], [2.5, 1, 3, 7], [-4, 5, 15, 12], [3, 3, 3, 3]])
    check(text, [[floats(2, 3, 9, 11), regions, integers(2, 4)]])


def test_max_roi_pool(check):
    text = (
        "(float[1, 1, 4, 4] x, float[3, 5] r) => (float[] y) { y = MaxRoiPool<pooled_shape = [1, 2]>(x, r) }"
    )
    regions = np.float32([[0, 0, 0, 3, 3], [0, 0.6, 0, 2, 1], [0, 3, 2, 8, 2]])
    expected = np.float32([13, 15, 5, 6, 11, 0]).reshape(3, 1, 1, 2)
    check(
        text,
        [[np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4), regions]],
        reference=lambda *_: [expected],
    )


def test_unpooling_puts_each_largest_element_back(check):
    def reference(x):
        largest = x.reshape(2, 3, 2, 2, 3, 2).max((3, 5)).repeat(2, 2).repeat(2, 3)
        return [np.where(x == largest, x, 0)]

    text = """(float[2, 3, 4, 6] x) => (float[] y) {
        largest, places = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(largest, places)
    }"""
    check(text, [[floats(2, 3, 4, 6)]], reference=reference)


def test_deformable_convolution_with_both_kinds_of_group(check):
    text = """(float[2, 4, 5, 6] x, float[6, 2, 2, 3] w, float[2, 24, 3, 2] moves,
               float[6] b, float[2, 12, 3, 2] m) => (float[] y) {
        y = DeformConv<group = 2, offset_group = 2, strides = [2, 2], pads = [1, 0, 0, 0]>(x, w, moves, b, m)
    }"""
    check(
        text, [[floats(2, 4, 5, 6), floats(6, 2, 2, 3), floats(2, 24, 3, 2), floats(6), floats(2, 12, 3, 2)]]
    )


DRAWS = """(float[n] x) => (float[] normal, float[] other, float[] uniform, float[] coins, int32[] classes) {
    normal = RandomNormalLike<mean = 3.0, scale = 2.0>(x)
    other = RandomNormalLike(x)
    uniform = RandomUniformLike<low = -1.0, high = 3.0, seed = 7.0>(x)
    coins = Bernoulli(x)
    logits = Constant<value = float[1, 4] {0, -1000, 1.0986, 0}>()
    classes = Multinomial<sample_size = 20000>(logits)
}"""


def test_random_draws_follow_their_distributions(run_model):
    chances = np.full(20000, 0.25, np.float32)
    normal, other, uniform, coins, classes = run_model(parse(DRAWS), {"x": chances})
    assert [normal.mean(), normal.std(), (other > 1).mean()] == pytest.approx([3, 2, 0.159], abs=0.04)
    assert [np.corrcoef(normal, other)[0, 1], np.corrcoef(other[1:], other[:-1])[0, 1]] == pytest.approx(
        [0, 0], abs=0.03
    )
    assert np.histogram(uniform, 4, (-1, 3))[0] / 20000 == pytest.approx([0.25] * 4, abs=0.01)
    assert coins.mean() == pytest.approx(0.25, abs=0.01)
    assert np.bincount(classes[0]) / 20000 == pytest.approx([0.2, 0, 0.6, 0.2], abs=0.01)


def test_each_iteration_draws_afresh_and_c_draws_the_same(run_model):
    text = """(float[3, 1] x) => (float[] y) {
        y = Scan<num_scan_inputs = 1, body = step (float[1] row) => (float[50] draws) {
            draws = RandomUniform<shape = [50]>()
        }>(x)
    }"""
    model = parse(at_opset(22, text))
    native = run_model(model, {"x": floats(3, 1)})
    assert len(np.unique(native[0])) == 150
    assert_close(run_model(model, {"x": floats(3, 1)}, ["--target", "c"]), native)
