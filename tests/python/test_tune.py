from pathlib import Path

import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx_text import floats, parse

import ingot
from ingot import tvmc

MODEL = parse("(float[4,200] x) => (float[4,200] y) { y = Neg(x) }")
X = floats(4, 200)


def test_the_result_serves_as_records(tmp_path):
    tuning = ingot.tune(MODEL, output=tmp_path / "records.json", trials=2, threads=1)
    assert (tuning.trials, tuning.failures, tuning.threads) == (2, 0, 1)
    assert_array_equal(ingot.load(ingot.compile(MODEL, tuning_records=tuning)).run([X])[0], -X)


def test_tvmc_keeps_the_records_with_the_model(tmp_path, capsys):
    onnx.save(MODEL, tmp_path / "model.onnx")
    model = tvmc.load(tmp_path / "model.onnx")
    records = Path(tvmc.tune(model, "llvm", trials=1, early_stopping=1, min_repeat_ms=0))
    assert "1 trial" in capsys.readouterr().out
    assert_array_equal(tvmc.run(tvmc.compile(model, "llvm"), "cpu", inputs={"x": X}).outputs["output_0"], -X)
    records.write_text("spoilt\n")
    with pytest.raises(ingot.Error, match="not JSON"):
        tvmc.compile(model, "llvm")
