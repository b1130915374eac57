import tarfile

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx_text import floats, parse

import ingot
from ingot import tvmc

X = floats(2, 3)


@pytest.fixture
def model(tmp_path):
    onnx.save(
        parse("(float[n,m] file) => (float[n,m] y) { y = Neg(file) }"), tmp_path / "net.bin", "protobuf"
    )
    return tvmc.load(tmp_path / "net.bin", "onnx", shape_dict={"file": [2, 3]})


def test_load_compile_run(model, tmp_path, capsys):
    model.summary()
    assert "[2, 3]" in capsys.readouterr().out
    tvmc.compile(model, "llvm", package_path=tmp_path / "net.tar")
    package = tvmc.TVMCPackage(tmp_path / "net.tar")
    result = tvmc.run(package, "cpu", inputs={"file": X}, benchmark=True, repeat=3, profile=True)
    assert_array_equal(result.get_output("output_0"), -X)
    assert "Duration (us)" in capsys.readouterr().out
    assert len(result.times.results) == 3
    assert 0 < result.times.min <= result.times.median <= result.times.max
    assert "median (ms)" in result.format_times()
    result.save(tmp_path / "out.npz")
    assert_array_equal(np.load(tmp_path / "out.npz")["output_0"], -X)


def test_firmware(model):
    package = tvmc.compile(
        model,
        "c",
        executor=tvmc.Executor("aot", {"interface-api": "c", "unpacked-api": True}),
        runtime=tvmc.Runtime("crt"),
        output_format="mlf",
        pass_context_configs=["tir.disable_vectorize=1"],
        mod_name="wake",
    )
    with tarfile.open(package.package_path) as archive:
        assert any(name.endswith("tvmgen_wake.h") for name in archive.getnames())
    assert_array_equal(tvmc.run(package, "cpu", fill_mode="ones").outputs["output_0"], -np.ones((2, 3)))


def test_options_reach_the_registry(model):
    with pytest.raises(ingot.Error, match="abacus"):
        tvmc.compile(model, "llvm", additional_target_options={"llvm": {"mcpu": "abacus"}})
