"""Packages that carry libraries, side by side in one process."""

import gc
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx_text import floats, parse

import ingot


def test_instances_share_onednn_across_threads(tmp_path):
    model = parse("(float[n,64] x) => (float[n,48] y) { y = MatMul(x, w) }")
    for _ in range(2):  # the second package must not meet the weights of the first
        w = floats(64, 48)
        del model.graph.initializer[:]
        model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
        try:
            package = ingot.compile(model, target="dnnl, llvm", dump_offloads=tmp_path / "offloads.txt")
        except ingot.Error as error:
            if "built without oneDNN" not in str(error):
                raise
            pytest.skip("ingot was built without oneDNN (libdnnl-dev)")
        assert "dnnl: 1" in (tmp_path / "offloads.txt").read_text()

        def work(threads, samples, package=package, w=w):
            instance = ingot.load(package, threads=threads)
            for x in samples:
                assert_allclose(instance.run({"x": x})[0], x @ w, atol=1e-4)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, [1, 1, 1, 2], [[floats(n % 5, 64) for n in range(20)] for _ in range(4)]))
        del package, work
        gc.collect()


def test_a_library_that_stays_loaded_is_not_taken_for_the_next(tmp_path):
    header = '<ir_version: 9, opset_import: ["": 18, "acme": 1]> model'
    model = parse(f"{header} (float[1] x) => (float[1] y) {{ y = acme.Fill(x) }}")
    for value in (1, 2):
        source = f"int fill(void* in, float** out, void* shapes) {{ *out[0] = {value}; return 0; }}"
        command = ["gcc", "-shared", "-fPIC", "-Wl,-z,nodelete", "-xc", "-", "-o", tmp_path / "fill.so"]
        subprocess.run(command, input=source, text=True, check=True)
        package = ingot.compile(
            model, custom_op={"acme.Fill": "fill"}, custom_op_library=tmp_path / "fill.so"
        )
        assert ingot.load(package).run({"x": np.zeros(1, np.float32)}) == [value]
        del package
        gc.collect()
