"""Builds small ONNX models, a node at a time."""

import numpy as np
from onnx import helper, numpy_helper

MICROSOFT = "com.microsoft"


class Builder:
    """builder.Add(a, b) adds a node and returns the name of its output. An array becomes an initialiser."""

    def __init__(self, opset=21):
        self.opset = opset
        self.random = np.random.default_rng(0)
        self.nodes, self.ports, self.initializers, self.inputs = [], [], [], {}

    def floats(self, *shape):
        return np.float32(self.random.standard_normal(shape))

    def codes(self, dtype, *shape):
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def input(self, value, shape=None):
        """`shape` may name open dimensions."""
        name, value = f"x{len(self.inputs)}", np.asarray(value)
        self.inputs[name] = value
        dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
        self.ports.append(helper.make_tensor_value_info(name, dtype, shape or value.shape))
        return name

    def name_of(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        self.initializers.append(numpy_helper.from_array(np.asarray(operand), f"c{len(self.initializers)}"))
        return self.initializers[-1].name

    def __getattr__(self, kind):
        def add(*operands, outputs=1, **attributes):
            name = f"{kind}{len(self.nodes)}"
            results = [f"{name}_{k}" for k in range(outputs)]
            self.nodes.append(
                helper.make_node(kind, map(self.name_of, operands), results, name, **attributes)
            )
            return results if outputs > 1 else results[0]

        return add

    def model(self, outputs):
        names = [outputs] if isinstance(outputs, str) else outputs
        results = [helper.make_empty_tensor_value_info(name) for name in names]
        graph = helper.make_graph(self.nodes, "model", self.ports, results, self.initializers)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)
