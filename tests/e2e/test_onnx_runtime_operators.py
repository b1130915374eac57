"""The operators of the domain com.microsoft, against ONNX Runtime, which defines them."""

import ml_dtypes
import numpy as np
import pytest
from onnx_builder import MICROSOFT, Builder

onnxruntime = pytest.importorskip("onnxruntime", reason="pip install onnxruntime to compare with it")
onnxruntime.disable_telemetry_events()

F32, I32, U8, I8 = np.float32, np.int32, np.uint8, np.int8
BATCH, STEPS, HEADS, WIDTH = 2, 5, 4, 64


class Vendor(Builder):
    def __getattr__(self, kind):
        add = super().__getattr__(kind)
        return lambda *operands, domain=MICROSOFT, **attributes: add(*operands, domain=domain, **attributes)

    def x(self, *shape):
        return self.input(self.floats(*shape))

    def tokens(self, width=WIDTH, steps=STEPS):
        return self.input(self.floats(BATCH, steps, width), ["batch", f"steps{steps}", width])

    def q(self, *shape, scale=0.03, zero_point=120):
        """An input of codes, with its scale and zero point."""
        return self.input(self.codes(U8, *shape)), F32(scale), U8(zero_point)

    def w(self, *shape):
        """Seven bits, because ONNX Runtime's products saturate on some processors."""
        return self.codes(I8, *shape) // 2

    def scales(self, *shape):
        return F32(self.random.uniform(0.002, 0.004, shape))

    def angles(self, pairs):
        angles = self.floats(32, pairs)
        return np.cos(angles), np.sin(angles)


OUT = F32(0.047), U8(110)


def attention(b, mask=None, past=None, bias=None, **attributes):
    weights = b.floats(WIDTH, 3 * WIDTH) / 8
    mask = None if mask is None else b.input(I32(mask))
    return b.Attention(
        b.tokens(), weights, b.floats(3 * WIDTH), mask, past, bias, num_heads=HEADS, **attributes
    )


def group_query(b, steps, past, lengths, packed=False, **attributes):
    operands = [b.tokens(128, steps), None, None] if packed else [b.tokens(w, steps) for w in (64, 32, 32)]
    caches = [b.x(BATCH, 2, past, 16) for _ in range(2)]
    sizes = b.input(I32(lengths) - 1), b.input(I32(max(lengths)))
    angles = b.angles(8) if attributes.get("do_rotary") else []
    return b.GroupQueryAttention(
        *operands, *caches, *sizes, *angles, num_heads=HEADS, kv_num_heads=2, outputs=3, **attributes
    )


def n_bits(b, bits, zero_points):
    blocks = 3
    zeros = {"none": None, "packed": b.codes(U8, 10, -(-blocks * bits // 8)), "float": b.floats(10, blocks)}
    operands = b.codes(U8, 10, blocks, 4 * bits), b.scales(10, blocks), zeros[zero_points], None, b.floats(10)
    return b.MatMulNBits(b.tokens(80), *operands, K=80, N=10, bits=bits, block_size=32)


def lstm(b):
    scalings = [b.scales(2, 24), np.zeros((2, 24), I8), b.scales(2), np.zeros(2, I8)]
    operands = b.x(4, 3, 5), b.w(2, 5, 24), b.w(2, 6, 24), b.floats(2, 48), None, None, None, None
    return b.DynamicQuantizeLSTM(*operands, *scalings, hidden_size=6, direction="bidirectional", outputs=3)


def without_statistics(outputs):
    return [outputs[0], outputs[3]]


CASES = {
    "conv_clip": lambda b: b.FusedConv(
        b.x(1, 3, 6, 6), b.floats(4, 3, 3, 3), activation="Clip", activation_params=[-1.0, 2.0]
    ),
    "conv_sum": lambda b: b.FusedConv(
        b.x(1, 3, 6, 6),
        b.floats(4, 3, 3, 3),
        b.floats(4),
        b.x(1, 4, 4, 4),
        activation="HardSigmoid",
        activation_params=[0.1, 0.4],
    ),
    "gemm": lambda b: b.FusedGemm(
        b.x(3, 5), b.floats(4, 5), b.floats(4), transB=1, activation="LeakyRelu", activation_alpha=0.3
    ),
    "gemm_selu": lambda b: b.FusedGemm(
        b.x(3, 5), b.floats(5, 4), activation="Selu", activation_alpha=1.2, activation_gamma=0.7
    ),
    "matmul": lambda b: b.FusedMatMul(b.x(2, 5, 3), b.x(2, 4, 5), transA=1, transB=1, alpha=0.5),
    "matmul_batch": lambda b: b.FusedMatMul(
        b.x(3, 2, 6, 5), b.x(4, 2, 6, 5), transBatchA=1, transBatchB=1, transB=1
    ),
    "gelus": lambda b: [
        b.Gelu(b.x(9)),
        b.QuickGelu(b.x(9)),
        b.BiasGelu(b.x(2, 9), b.floats(9)),
        b.FastGelu(b.x(2, 9), b.floats(9)),
    ],
    "rms_norm": lambda b: b.SimplifiedLayerNormalization(b.tokens(), b.floats(WIDTH), domain=""),
    "skip_norm": lambda b: without_statistics(
        b.SkipLayerNormalization(b.tokens(), b.tokens(), *b.floats(3, WIDTH), outputs=4)
    ),
    "skip_rms_norm": lambda b: without_statistics(
        b.SkipSimplifiedLayerNormalization(b.tokens(), b.tokens(), *b.floats(2, WIDTH), outputs=4)
    ),
    "embed": lambda b: b.EmbedLayerNormalization(
        b.input(I32([[3, 0, 6], [1, 1, 2]])),
        b.input(I32([[0, 1, 1], [0, 0, 1]])),
        b.floats(7, 8),
        b.floats(5, 8),
        b.floats(2, 8),
        *b.floats(2, 8),
        b.input(I32([[1, 1, 0], [1, 0, 0]])),
        outputs=3,
    ),
    "attention_lengths": lambda b: attention(b, [5, 2]),
    "attention_spans": lambda b: attention(b, [5, 3, 2, 0], scale=0.2),
    "attention_mask": lambda b: attention(b, [[1, 0, 1, 1, 0], [1, 1, 1, 0, 0]], bias=b.x(1, HEADS, 5, 5)),
    "attention_square_mask": lambda b: attention(b, np.eye(5) + (b.floats(2, 5, 5) > 0) > 0),
    "attention_past": lambda b: attention(b, past=b.x(2, BATCH, HEADS, 3, 16), unidirectional=1, outputs=2),
    "attention_widths": lambda b: attention(b, qkv_hidden_sizes=[48, 48, 96]),
    "multi_head": lambda b: b.MultiHeadAttention(
        b.tokens(), b.tokens(64, 3), b.tokens(32, 3), b.floats(160), b.input(I32([3, 1])), num_heads=HEADS
    ),
    "multi_head_split": lambda b: b.MultiHeadAttention(
        b.tokens(), b.x(2, 4, 3, 16), b.x(2, 4, 3, 16), num_heads=HEADS
    ),
    "multi_head_past": lambda b: b.MultiHeadAttention(
        b.tokens(),
        b.tokens(),
        b.tokens(),
        None,
        None,
        None,
        b.x(2, 4, 3, 16),
        b.x(2, 4, 3, 16),
        num_heads=HEADS,
        unidirectional=1,
        outputs=3,
    ),
    "group_prompt": lambda b: group_query(b, 5, 0, [5, 5], do_rotary=1, local_window_size=2),
    "group_token": lambda b: group_query(b, 1, 6, [7, 4], packed=True, do_rotary=1, rotary_interleaved=1),
    "group_spare_cache": lambda b: group_query(b, 1, 9, [3, 5], softcap=2.0),
    "rotary": lambda b: b.RotaryEmbedding(b.tokens(), b.input(np.int64([7])), *b.angles(8)),
    "rotary_part": lambda b: b.RotaryEmbedding(
        b.x(2, 4, 3, 16),
        b.input(np.int64([[4, 1, 9], [0, 1, 2]])),
        *b.angles(4),
        rotary_embedding_dim=8,
        num_heads=4,
        interleaved=1,
    ),
    "add": lambda b: b.QLinearAdd(*b.q(4, 50), *b.q(50, scale=0.021), *OUT),
    "mul": lambda b: b.QLinearMul(*b.q(4, 50), *b.q(4, 1, scale=0.011), *OUT),
    "sigmoid": lambda b: b.QLinearSigmoid(*b.q(200), F32(1 / 256), U8(0)),
    "leaky_relu": lambda b: b.QLinearLeakyRelu(*b.q(200), *OUT, alpha=0.2),
    "softmax": lambda b: [
        b.QLinearSoftmax(*b.q(9, 3, 4), F32(1 / 256), U8(0), axis=1, opset=n) for n in (11, 13)
    ],
    "average_pool": lambda b: b.QLinearAveragePool(
        *b.q(1, 6, 6, 5), *OUT, kernel_shape=[3, 3], pads=[1] * 4, channels_last=1
    ),
    "global_pool": lambda b: b.QLinearGlobalAveragePool(*b.q(1, 40, 3, 3), *OUT),
    "max_pool": lambda b: b.NhwcMaxPool(b.q(1, 6, 6, 5)[0], kernel_shape=[2, 3]),
    "concat": lambda b: b.QLinearConcat(*OUT, *b.q(9, 3), *b.q(9, 5, scale=0.047, zero_point=110), axis=1),
    "where": lambda b: b.QLinearWhere(b.input(b.floats(9, 5) > 0), *b.q(9, 5), *b.q(5, scale=0.02), *OUT),
    "conv": lambda b: b.QLinearConv(
        *b.q(1, 6, 6, 5), b.w(7, 5, 3, 3), b.scales(7), I8(0), *OUT, I32(b.w(7)), channels_last=1
    ),
    "qgemm": lambda b: [
        b.QGemm(
            *b.q(9, 20), b.w(7, 20), b.scales(7), np.zeros(7, I8), I32(b.w(7)) * 99, *out, transB=1, alpha=0.7
        )
        for out in (OUT, [])
    ],
    "integer_to_float": lambda b: b.MatMulIntegerToFloat(
        b.q(2, 3, 20)[0],
        b.w(20, 17),
        b.input(F32(0.03)),
        b.scales(17),
        b.input(U8(99)),
        b.w(17),
        b.floats(17),
    ),
    "dynamic_matmul": lambda b: b.DynamicQuantizeMatMul(
        b.tokens(), b.codes(U8, WIDTH, 17), F32(0.01), U8(117), b.floats(17)
    ),
    "dynamic_lstm": lstm,
    "quantized_attention": lambda b: b.QAttention(
        b.q(2, 5, 64)[0],
        b.w(64, 192),
        b.floats(192),
        F32(0.03),
        b.scales(192),
        b.input(I32([5, 2])),
        U8(120),
        np.zeros(192, I8),
        num_heads=HEADS,
    ),
    "four_bits": lambda b: [n_bits(b, 4, kind) for kind in ("none", "packed", "float")],
    "eight_bits": lambda b: n_bits(b, 8, "packed"),
    "gather_blocks": lambda b: [
        b.GatherBlockQuantized(table, b.input(np.int64([[4, -1]])), b.scales(6, 2), block_size=16)
        for table in (b.codes(U8, 6, 16), (b.codes(I8, 6, 32) // 16).astype(ml_dtypes.int4))
    ],
    "sixteen_bits": lambda b: b.DequantizeLinear(
        b.QuantizeLinear(b.x(30), F32(1e-4), np.uint16(30000)), F32(1e-4), np.uint16(30000)
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_operator(run_model, case):
    b = Vendor()
    model = b.model(CASES[case](b))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, b.inputs)
    for found, wanted in zip(run_model(model, b.inputs), expected, strict=True):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype == F32:
            # ONNX Runtime also rounds an LSTM's inputs and state to 8 bits.
            np.testing.assert_allclose(
                found, wanted, atol=0.01 if case == "dynamic_lstm" else 3e-5, rtol=1e-4
            )
        else:
            distances = abs(np.int64(found) - wanted)
            assert distances.max() <= 1
            assert distances.mean() <= 0.02
