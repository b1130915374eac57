"""Installs ingot into new virtual environments. `make test-pip` builds the wheel and then runs these."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCRIPT = """
import ingot, numpy
model = ingot.load(ingot.compile("digits.onnx"))
print(model.run(dict(numpy.load("sample.npz")))[0].argmax())
"""


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def install(requirement, folder):
    run(sys.executable, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", requirement)
    return folder / "venv"


def check_use(venv, folder):
    """Outside the checkout, with only the environment on the PATH: no compiler and no linker."""
    options = {
        "cwd": shutil.copytree(ROOT / "examples/digits", folder / "work"),
        "env": {"PATH": f"{venv}/bin"},
    }
    run("ingot", "compile", "digits.onnx", **options)
    result = run("ingot", "run", "module.tar", "-i", "sample.npz", "--print-top", "1", "--json", **options)
    assert json.loads(result)["top"]["indices"] == [6]
    assert "median" in run("ingot-run", "module.tar", "--print-time", **options)
    run("ingot", "compile", "digits.onnx", "-o", "digits.so", **options)
    run("ingot", "compile", "missing.onnx", status=4, **options)
    assert run("python", "-c", SCRIPT, **options) == "6\n"


@pytest.fixture(scope="module")
def wheel():
    (path,) = (ROOT / "build/dist").glob("ingot-*manylinux*.whl")
    return path


@pytest.fixture(scope="module")
def wheel_venv(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("wheel"))


def test_the_wheel(wheel_venv, tmp_path):
    check_use(wheel_venv, tmp_path)


def test_the_wheel_has_one_compiler_and_its_own_llvm(wheel, wheel_venv):
    with zipfile.ZipFile(wheel) as archive:
        large = [entry.filename for entry in archive.infolist() if entry.file_size > 1 << 20]
    (compiler,) = [name for name in large if not name.startswith("ingot.libs/")]
    (module,) = wheel_venv.glob(f"lib/*/site-packages/{compiler}")
    found = [line for line in run("ldd", module).splitlines() if "LLVM" in line or "protobuf" in line]
    assert len(found) == 2 and all(str(wheel_venv) in line for line in found)


def test_cmake_finds_the_wheel(wheel_venv, tmp_path):
    run("cmake", "-S", ROOT / "examples/c", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={wheel_venv}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "loaded", tmp_path / "digits_package.tar") == "The image is a 6\n"


def test_a_git_url(tmp_path):
    """This builds the last commit, not the working tree."""
    check_use(install(f"git+{ROOT.as_uri()}", tmp_path), tmp_path)
