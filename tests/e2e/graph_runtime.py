"""A graph executor that knows only TVM's formats, and nothing of ingot."""

import ctypes
import json
import struct

import numpy as np

KINDS = {0: "int", 1: "uint", 2: "float"}
POINTER = ctypes.c_void_p
TASK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, POINTER, POINTER)
LAUNCH = ctypes.CFUNCTYPE(ctypes.c_int, TASK, POINTER, ctypes.c_int)
SET_ERROR = ctypes.CFUNCTYPE(None, ctypes.c_char_p)
PACKED = ctypes.CFUNCTYPE(ctypes.c_int, POINTER, POINTER, ctypes.c_int, POINTER, POINTER, POINTER)


class KernelError(Exception):
    pass


def read_params(data):
    """{name: array}, where each array is a view of `data`."""
    magic, _, count = struct.unpack_from("<3Q", data)
    assert magic == 0xF7E58D4F05049CB7
    names, at = [], 24
    for _ in range(count):
        (length,) = struct.unpack_from("<Q", data, at)
        names.append(data[at + 8 : at + 8 + length].decode())
        at += 8 + length
    assert struct.unpack_from("<Q", data, at) == (count,)
    tensors, at = {}, at + 8
    for name in names:
        magic, _, device, _, rank, kind, bits, lanes = struct.unpack_from("<2Q3i2BH", data, at)
        assert (magic, device, lanes) == (0xDD5E40F096B4A13F, 1, 1)
        *shape, size = struct.unpack_from(f"<{rank + 1}q", data, at + 32)
        at += 40 + 8 * rank
        dtype = "bool" if bits == 1 else f"{KINDS[kind]}{bits}"
        tensors[name] = np.frombuffer(data, np.uint8, size, at).view(dtype).reshape(shape)
        at += size
    assert at == len(data)
    return tensors


def system_lib(library):
    """The table of the C runtime, as {name: function}."""
    library.TVMSystemLibEntryPoint.restype = ctypes.POINTER(ctypes.POINTER(POINTER))
    names, functions = library.TVMSystemLibEntryPoint()[0][:2]
    table, at = {}, names + 2
    for i in range(ctypes.c_uint16.from_address(names).value):
        name = ctypes.string_at(at).decode()
        table[name] = PACKED(ctypes.cast(functions, ctypes.POINTER(POINTER))[i])
        at += len(name) + 1
    assert ctypes.string_at(at) == b""
    return table


class Library:
    """With `tasks`, it fills in the library's launcher, and runs that many tasks, last first."""

    def __init__(self, path, tasks=0, by_table=False):
        self.library = ctypes.CDLL(str(path))
        self.table = system_lib(self.library) if by_table else None
        self.error, self.launches = None, 0

        def launch(task, data, _):
            self.launches += 1
            return sum(task(i, struct.pack("Pi", 0, tasks), data) for i in reversed(range(tasks)))

        self.hooks = {"__TVMAPISetLastError": SET_ERROR(lambda text: setattr(self, "error", text.decode()))}
        if tasks:
            self.hooks["__TVMBackendParallelLaunch"] = LAUNCH(launch)
        for name, hook in self.hooks.items():
            POINTER.in_dll(self.library, name).value = ctypes.cast(hook, POINTER).value

    def call(self, name, arrays):
        function = self.table[name] if self.table else PACKED((name, self.library))
        # Each DLTensor points before its data, and has an offset.
        tensors = [
            ctypes.create_string_buffer(struct.pack("P4i2PQ", x.ctypes.data - 64, 1, 0, x.ndim, 0, 0, 0, 64))
            for x in arrays
        ]
        values = (POINTER * len(arrays))(*map(ctypes.addressof, tensors))
        codes = (ctypes.c_int * len(arrays))(*[7] * len(arrays))
        if function(values, codes, len(arrays), None, None, None) != 0:
            raise KernelError(self.error)


def run_graph(library, text, params, inputs):
    graph = json.loads(text)
    assert set(graph) == {"nodes", "arg_nodes", "heads", "attrs", "node_row_ptr"}
    attrs = {key: value[1] for key, value in graph["attrs"].items()}
    assert attrs["device_index"] == [1] * graph["node_row_ptr"][-1]
    entries = list(zip(attrs["storage_id"], attrs["shape"], attrs["dltype"], strict=True))
    sizes = [int(np.prod(shape)) * np.dtype(dtype).itemsize for _, shape, dtype in entries]
    assert set(attrs["storage_id"]) == set(range(max(attrs["storage_id"]) + 1))
    storage = {}
    for size, storage_id in sorted(zip(sizes, attrs["storage_id"], strict=True)):
        block = np.full(size + 64, 0xA5, np.uint8)
        storage[storage_id] = block[-block.ctypes.data % 64 :]
    arrays = [
        storage[storage_id][:size].view(dtype).reshape(shape)
        for (storage_id, shape, dtype), size in zip(entries, sizes, strict=True)
    ]

    def entry(node, index=0, _version=0):
        return arrays[graph["node_row_ptr"][node] + index]

    values = inputs | read_params(params)
    assert sorted(values) == sorted(graph["nodes"][i]["name"] for i in graph["arg_nodes"])
    for i, node in enumerate(graph["nodes"]):
        if node["op"] == "null":
            value = values[node["name"]]
            assert (value.shape, value.dtype) == (entry(i).shape, entry(i).dtype)
            entry(i)[...] = value
        elif node["attrs"]["func_name"] != "__nop":
            assert node["attrs"]["num_inputs"] == str(len(node["inputs"]))
            outputs = [entry(i, k) for k in range(int(node["attrs"]["num_outputs"]))]
            library.call(node["attrs"]["func_name"], [entry(*source) for source in node["inputs"]] + outputs)
    return [entry(*head) for head in graph["heads"]]
