"""ingot as an ONNX backend.

A model is compiled once, when it is prepared, unless the compiler needs something that only its inputs tell:
a rank, the length of a sequence, or a value that fixes a shape or an axis. Such a model is compiled when it
is run, for the shapes of its inputs and for those values, and the latest results are kept.
"""

import itertools
import threading
from collections import OrderedDict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend import base

from ingot import _native, _package
from ingot._errors import Error
from ingot._sources import model_file

_MOST_VARIANTS = 16
_PRESENT = ":present"  # ends the name of an output that tells whether another one has a value


def _form(value: Any, with_contents: bool) -> Hashable:
    """What a variant of the model is compiled for, of one input."""
    if value is None:
        return None
    if isinstance(value, list):
        return tuple(_form(element, with_contents) for element in value)
    return value.shape, value.dtype.name, value.tobytes() if with_contents else None


def _as_arrays(value: Any, declared: onnx.TypeProto) -> Any:
    if declared.HasField("optional_type"):
        return None if value is None else _as_arrays(value, declared.optional_type.elem_type)
    if declared.HasField("sequence_type"):
        return [np.asarray(element) for element in value]
    return np.asarray(value)


class _Variant:
    """A copy of a model in which all inputs are tensors of fixed shapes, or constants."""

    def __init__(self, model: onnx.ModelProto, values: Mapping[str, Any], fixed: set[str]) -> None:
        self.model = onnx.ModelProto()
        self.model.CopyFrom(model)
        self.sources: dict[str, str] = {}  # of each input, the original one that it is part of
        self._fixed = fixed
        del self.model.graph.input[:]
        for port in model.graph.input:
            if port.name in values:
                self._define(port.name, port.type, values[port.name], port.name)

    def _define(self, name: str, declared: onnx.TypeProto, value: Any, source: str) -> None:
        graph = self.model.graph
        if declared.HasField("optional_type"):
            element = declared.optional_type.elem_type
            if value is None:
                graph.node.append(helper.make_node("Optional", [], [name], type=element))
            else:
                self._define(name, element, value, source)
        elif declared.HasField("sequence_type"):
            dtype = declared.sequence_type.elem_type.tensor_type.elem_type
            names = [f"{name}[{k}]" for k in range(len(value))]
            for part, array in zip(names, value, strict=True):
                self._define(part, helper.make_tensor_type_proto(dtype, None), array, source)
            graph.node.append(
                helper.make_node("SequenceConstruct", names, [name])
                if names
                else helper.make_node("SequenceEmpty", [], [name], dtype=dtype)
            )
        elif not declared.HasField("tensor_type"):
            raise Error(f"the input '{name}' is a map or a sparse tensor, which is not supported")
        else:
            _check(name, declared.tensor_type, value)
            if source in self._fixed:
                graph.initializer.append(numpy_helper.from_array(value, name))
            else:
                dtype = declared.tensor_type.elem_type
                graph.input.append(helper.make_tensor_value_info(name, dtype, value.shape))
                self.sources[name] = source


def _check(name: str, declared: onnx.TypeProto.Tensor, array: np.ndarray[Any, Any]) -> None:
    dtype = helper.tensor_dtype_to_np_dtype(declared.elem_type)
    if array.dtype != dtype:
        raise Error(f"input '{name}' is {array.dtype}, but the model takes {dtype}; convert it first")
    sizes = [size.dim_value if size.HasField("dim_value") else -1 for size in declared.shape.dim]
    fits = len(sizes) == array.ndim and all(a in (b, -1) for a, b in zip(sizes, array.shape, strict=True))
    if declared.HasField("shape") and not fits:
        raise Error(f"input '{name}' has shape {list(array.shape)}, but the model takes {sizes}")


def _flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= {f"{name}[{k}]": x for k, x in enumerate(value)} if isinstance(value, list) else {name: value}
    return flat


def _regrouped(port: onnx.ValueInfoProto, results: Mapping[str, Any]) -> Any:
    """A sequence is an output for each element, or one stack if its length is open."""
    if port.name in results:
        declared = port.type.optional_type.elem_type if port.type.HasField("optional_type") else port.type
        array = results[port.name]
        return list(map(np.asarray, array)) if declared.HasField("sequence_type") else array
    if not results[port.name + _PRESENT]:
        return None
    names = (f"{port.name}[{k}]" for k in itertools.count())
    return [results[name] for name in itertools.takewhile(results.__contains__, names)]


class PreparedModel(base.BackendRep):
    """`fixed_inputs` names the inputs whose values have had to be compiled in."""

    def __init__(self, model: onnx.ModelProto, threads: int | None = None, **flags: Any) -> None:
        self.fixed_inputs: set[str] = set()
        self._threads = threads
        self._flags = flags
        self._model = onnx.ModelProto()
        self._model.CopyFrom(model)
        graph = self._model.graph
        constants = {tensor.name for tensor in graph.initializer}
        self._inputs = [port for port in graph.input if port.name not in constants]
        self._outputs = list(graph.output)
        self._result = base.namedtupledict("Outputs", [port.name for port in self._outputs])
        for port in self._outputs:
            if port.type.WhichOneof("value") not in ("tensor_type", None):
                graph.node.append(helper.make_node("OptionalHasElement", [port.name], [port.name + _PRESENT]))
                graph.output.add(name=port.name + _PRESENT)
        self._variants: OrderedDict[Hashable, _native.Model] = OrderedDict()
        self._lock = threading.Lock()
        self._general: _native.Model | None = None
        if all(port.type.tensor_type.HasField("shape") for port in self._inputs):
            self._general = self._compile(self._model, {port.name: port.name for port in self._inputs})

    def _compile(self, model: onnx.ModelProto, sources: Mapping[str, str]) -> _native.Model | None:
        """Returns None if it is worth trying again, for fixed shapes and with what `fixed_inputs` now has."""
        with model_file(model) as path:
            try:
                return _package.load(_package.compile(path, **self._flags), self._threads)
            except Error:
                names = _native.inputs_to_fix(path)
                if names is None or (not names and model is not self._model):
                    raise
        self.fixed_inputs.update(sources[name] for name in names)
        return None

    def _variant_for(self, values: Mapping[str, Any]) -> _native.Model:
        while True:
            key = tuple(_form(value, name in self.fixed_inputs) for name, value in values.items())
            if key in self._variants:
                self._variants.move_to_end(key)
                return self._variants[key]
            variant = _Variant(self._model, values, self.fixed_inputs)
            if (compiled := self._compile(variant.model, variant.sources)) is not None:
                self._variants[key] = compiled
                if len(self._variants) > _MOST_VARIANTS:
                    self._variants.popitem(last=False)

    def _named(self, inputs: Any) -> dict[str, Any]:
        names = [port.name for port in self._inputs]
        if not isinstance(inputs, Mapping):
            inputs = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(inputs) != len(names):
                raise Error(f"the model has {len(names)} inputs, but is given {len(inputs)}")
            inputs = dict(zip(names, inputs, strict=True))
        if set(inputs) != set(names):
            raise Error(f"the model has the inputs {names}, but is given {list(inputs)}")
        return {port.name: _as_arrays(inputs[port.name], port.type) for port in self._inputs}

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a list, a mapping or one array. A sequence is a list, and an empty optional None."""
        values = self._named(inputs)
        with self._lock:
            model = self._general or self._variant_for(values)
        tensors = _flattened(values)
        arrays = model.run([tensors[port.name] for port in model.inputs])
        results = {port.name: array for port, array in zip(model.outputs, arrays, strict=True)}
        return self._result(*(_regrouped(port, results) for port in self._outputs))


class Backend(base.Backend):
    """Keywords are `threads`, and those of `ingot.compile`."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        if not cls.supports_device(device):
            raise Error(f"the backend has no device '{device}'; use CPU")
        # onnx's test runner passes its tolerances on.
        return PreparedModel(model, **{k: v for k, v in kwargs.items() if k not in ("rtol", "atol")})

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`inputs` has an array for each input that is named. By default `opset_version` is the newest."""
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        model = helper.make_model(helper.make_graph([node], "node", ports, outputs), opset_imports=[opset])
        return cls.run_model(onnx.shape_inference.infer_shapes(model), arrays, device, **kwargs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.split(":")[0] == "CPU"


# So that this module can itself be passed as a backend.
is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
