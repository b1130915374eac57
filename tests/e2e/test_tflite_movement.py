"""TFLite's operators that move, pick and make elements."""

import numpy as np
from flatbuffers import flexbuffers
from tflite_cases import Cases, image, pair

case = Cases()


def bounded(m, shape, limit):
    """Indices below `limit` that only the run knows."""
    return m.add("FLOOR_MOD", [m.input(shape, "int32"), limit], m.tensor(shape, "int32"))


def number(m, value):
    return m.constant(np.array(value, m.dtype))


@case(micro="int8 int16")
def concatenation(m):
    x = image(m)
    axis = m.integer(-1, 3)
    other = m.input([m.integer(1, 9) if k == axis % 4 else size for k, size in enumerate(x.shape)])
    if m.dtype != np.uint8:  # only uint8 parts may differ
        other.scale, other.zero_point = x.scale, x.zero_point
    y = m.like(x, np.concatenate([np.zeros(x.shape), np.zeros(other.shape)], axis).shape)
    return m.add("CONCATENATION", [x, other], y, "Concatenation", axis=axis)


@case("PAD", "PADV2", "MIRROR_PAD", litert="float32")
def pad(m, operator):
    x = image(m)
    margins = [[0, 0], list(pair(m, 0, 3)), list(pair(m, 0, 3)), [0, min(x.shape[3] - 1, 2)]]
    y = m.like(x, np.pad(np.zeros(x.shape), margins).shape)
    if operator == "MIRROR_PAD":
        return m.add(operator, [x, margins], y, "MirrorPad", mode=m.integer(0, 1))
    value = m.constant(m.values([1], m.dtype), scale=x.scale, zero_point=x.zero_point)
    return m.add(operator, [x, margins, value][: 3 if operator == "PADV2" else 2], y)


@case(micro="", litert="int8")
def strided_slice(m):
    x = m.input([5, 6, 7, 8])
    count = m.integer(1, 4)
    begins, ends = ([m.integer(*limits) for _ in range(count)] for limits in ((-5, 1), (-1, 9)))
    steps = [m.choose(1, 1, 2, -1, -3) for _ in range(count)]
    masks = dict.fromkeys(["beginMask", "endMask", "ellipsisMask", "newAxisMask", "shrinkAxisMask"], 0)
    for k in range(count):
        kind = m.choose("endMask", "endMask", "beginMask", "newAxisMask", "shrinkAxisMask", "ellipsisMask")
        if kind != "ellipsisMask" or not masks[kind]:
            masks[kind] |= 1 << k
        if kind != "endMask":
            begins[k], ends[k], steps[k] = m.integer(-5, -2), m.choose(-1, 9), 1
    return m.add("STRIDED_SLICE", [x, begins, ends, steps], m.like(x, []), "StridedSlice", **masks)


@case(micro="", litert="int8", draws=2)
def rearrangements(m):
    """TFLite works out the shapes of these itself."""
    x = m.input([2, 4, 6, 4 * m.integer(1, 3)])

    def step(operator, inputs, options=None, count=1, **fields):
        outputs = m.add(operator, inputs, [m.like(x, []) for _ in range(count)], options, **fields)
        m.outputs += outputs
        return outputs

    axis = m.integer(-4, 3)
    halves = step("SPLIT", [axis, x], "Split", 2, numSplits=2)
    (packed,) = step("PACK", halves[::-1], "Pack", valuesCount=2, axis=axis)
    step("UNPACK", [packed], "Unpack", 2, num=2, axis=axis)
    step("SPLIT_V", [x, [1, -1, 2], 2], "SplitV", 3, numSplits=3)
    step("TRANSPOSE", [x, m.random.permutation(4).tolist()])
    step("SLICE", [x, [1, 0, m.integer(0, 3), 1], [1, -1, 2, -1]])
    step("SQUEEZE", step("EXPAND_DIMS", [x, axis]), "Squeeze", squeezeDims=m.choose([axis], []))
    step("GATHER", [x, [[1, 0, 0], [0, 1, 1]]], "Gather", axis=axis)
    step("GATHER_ND", [x, [[1, 3], [0, 2]]])
    step("REVERSE_V2", [x, [axis % 4]])
    step("TILE", [x, [1, 2, 1, 3]])
    step("BROADCAST_TO", [x, [2, *x.shape]])
    step("SPACE_TO_DEPTH", [x], "SpaceToDepth", blockSize=2)
    step("DEPTH_TO_SPACE", [x], "DepthToSpace", blockSize=2)
    (batched,) = step("SPACE_TO_BATCH_ND", [x, [2, 3], [[1, 1], [2, 1]]])
    step("BATCH_TO_SPACE_ND", [batched, [3, 2], [[2, 0], [1, 1]]])
    shape = m.add("SHAPE", [x], m.tensor([4], "int32"), "Shape", outType=2)
    backwards = m.add("REVERSE_V2", [shape, [0]], m.like(shape))
    step("RESHAPE", [x, backwards])
    return m.add("RESHAPE", [x], m.like(x, []), "Reshape", newShape=[3, -1])


@case(micro="", litert="int8 float32")
def gather_in_batches(m):
    x = m.input([2, 3, 4, 5])
    batch_rank = m.integer(1, 2)
    indices = bounded(m, x.shape[:batch_rank] + m.choose([], [3], [2, 2]), 3)
    return m.add(
        "GATHER", [x, indices], m.like(x, []), "Gather", axis=m.integer(batch_rank, 3), batchDims=batch_rank
    )


@case("int8", "float32", micro="float32", litert="")
def embedding_lookup(m, dtype):
    table = m.constant(m.values([9, 4, 3], dtype), zero_point=0)
    return m.add("EMBEDDING_LOOKUP", [m.constant(np.int32([8, 0, 3, 3, 5])), table], m.tensor([5, 4, 3]))


@case(micro="", litert="float32", draws=3)
def slices_at_run_time(m):
    x, update = m.input([6, 7]), m.input([2, m.choose(3, 7)])
    start = bounded(m, [2], 5)
    end = m.add("ADD", [start, 1], m.like(start), "Add")
    return [
        m.add("SLICE", [x, start, [2, 3]], m.like(x, [])),
        m.add("STRIDED_SLICE", [x, start, end, [1, 1]], m.like(x, []), "StridedSlice", shrinkAxisMask=3),
        m.add("DYNAMIC_UPDATE_SLICE", [x, update, m.choose(start, m.input([2], "int32"))], m.like(x)),
    ]


@case(micro="", litert="int32 float32", draws=3)
def made_from_numbers(m):
    x = m.input([2, m.integer(2, 5), m.integer(2, 5)])
    return [
        m.add("ZEROS_LIKE", [x], m.like(x)),
        m.add("RANK", [x], m.tensor([], "int32")),
        m.add("BROADCAST_ARGS", [[3, 1, 5], [4, 1]], m.tensor([3], "int32")),
        m.add("FILL", [x.shape, m.input([])], m.like(x)),
        m.add("RANGE", [number(m, 7), number(m, -6), number(m, -2.5)], m.like(x, [])),
        m.add("MATRIX_DIAG", [x], m.like(x, [])),
        m.add("MATRIX_SET_DIAG", [x, m.input([2, min(x.shape[1:])])], m.like(x)),
        m.add(
            "ONE_HOT",
            [m.input([9, 8], "int32"), 90, m.input([]), number(m, 2)],
            m.like(x, []),
            "OneHot",
            axis=m.integer(-1, 2),
        ),
    ]


@case(micro="", litert="float32")
def reverse_sequence(m):
    x = m.input([5, 3, 5])
    sequence, batch = m.choose((0, 2), (2, 0))
    return m.add(
        "REVERSE_SEQUENCE",
        [x, bounded(m, [5], 6)],
        m.like(x),
        "ReverseSequence",
        seqDim=sequence,
        batchDim=batch,
    )


@case(micro="", litert="int32 float32", draws=2)
def scatters(m):
    x = m.input([9, 4])
    segments = m.constant(np.int32(m.random.integers(-1, 5, 9)))
    unsorted = [f"UNSORTED_SEGMENT_{kind}" for kind in ("MAX", "MIN", "PROD", "SUM")]
    return [
        m.add("SCATTER_ND", [bounded(m, [9, 2], 3), x, [3, 3, 4]], m.like(x, [])),
        m.add(
            "SPARSE_TO_DENSE",
            [[[0, 1], [2, 0]], [3, 2], m.input(m.choose([2], [])), m.input([])],
            m.like(x, []),
            "SparseToDense",
        ),
        m.add("SEGMENT_SUM", [x, [0, 0, 1, 1, 1, 2, 3, 3, 3]], m.like(x, [])),
        *(m.add(operator, [x, segments, [6]], m.like(x, [])) for operator in unsorted),
    ]


@case(micro="", litert="int8 float32")
def top_k(m):
    x = m.input([3, m.integer(10, 200)])
    return m.add("TOPK_V2", [x, m.integer(1, 10)], [m.like(x, []), m.tensor([], "int32")])


@case(micro="", litert="int32", draws=2)
def sizes_from_data(m):
    x = m.input([90])
    return [
        m.add("WHERE", [m.input([4, 5, 3], "bool")], m.tensor([], "int64")),
        *m.add("UNIQUE", [x], [m.like(x, []), m.like(x)], "Unique"),
    ]


@case("V4", "V5", micro="", litert="float32", draws=3)
def non_max_suppression(m, version):
    inputs = [m.input([50, 4]), m.input([50]), m.choose(5, 40), number(m, 0.2), number(m, -0.3)]
    outputs = [m.tensor([], "int32"), m.tensor([], "int32")]
    if version == "V5":
        inputs.append(number(m, 0))
        outputs.insert(1, m.tensor([]))
    return m.add(f"NON_MAX_SUPPRESSION_{version}", inputs, outputs)


@case("by_class", "by_best_class", micro="", litert="uint8 float32", draws=3, steps=1e-5)
def detection_post_process(m, method):
    classes = m.integer(2, 5)
    codes = m.input([1, 60, 4])
    scores = m.input([1, 60, classes + m.integer(0, 1)], scale=1 / 128)
    anchors = m.random.uniform(0.3, 0.7, (60, 4))
    anchors = m.constant(
        (anchors * (1 if m.dtype.kind == "f" else 255)).astype(m.dtype), scale=1 / 255, zero_point=0
    )
    options = {
        "max_detections": m.integer(3, 8),
        "max_classes_per_detection": 1 if method == "by_class" else m.integer(1, 2),
        "detections_per_class": m.integer(1, 4),
        "use_regular_nms": method == "by_class",
        "nms_score_threshold": 0.1,
        "nms_iou_threshold": 0.4,
        "num_classes": classes,
        **dict(zip(["y_scale", "x_scale", "h_scale", "w_scale"], [10.0, 11.0, 15.0, 16.0], strict=True)),
    }
    outputs = [m.tensor([], "float32") for _ in range(4)]
    return m.add(
        "TFLite_Detection_PostProcess", [codes, scores, anchors], outputs, bytes(flexbuffers.Dumps(options))
    )


test_operator = case.as_test()
