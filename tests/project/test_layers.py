"""A folder includes only those before it, and the runtime nothing but itself and the system."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = [
    "runtime",
    *re.search(r"INGOT_FOLDERS ([\w\s]+)", (ROOT / "CMakeLists.txt").read_text())[1].split(),
]
FIRMWARE_FOLDERS = [ROOT / "runtime" / name for name in ("crt", "harness", "serve")]  # tests build them alone
LLVM_FOLDERS = {"target", "emit"}
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])(.+)[>"]', re.MULTILINE)
SYSTEM_HEADER = re.compile(r"\w+|(sys|linux)/\w+\.h|(cpuid|dlfcn|fcntl|getopt|sched|stddef|stdint|unistd)\.h")


def is_allowed(folder, bracket, header):
    first = header.split("/")[0]
    if bracket == '"':
        return ".." not in header and first in ["ingot", *FOLDERS[: FOLDERS.index(folder) + 1]]
    if folder == "runtime":
        return bool(SYSTEM_HEADER.fullmatch(header))
    if first in ("llvm", "lld"):
        return folder in LLVM_FOLDERS
    return first == header or first not in FOLDERS  # <memory> is the standard library's


def sources(folder):
    roots = [ROOT / "runtime", ROOT / "include"] if folder == "runtime" else [ROOT / "src" / folder]
    paths = [
        path for root in roots for path in root.rglob("*") if path.suffix in (".c", ".cpp", ".h", ".hpp")
    ]
    return [path for path in paths if not any(map(path.is_relative_to, FIRMWARE_FOLDERS))]


def test_every_folder_has_a_place():
    assert {path.name for path in (ROOT / "src").iterdir() if path.is_dir()} == set(FOLDERS[1:])


@pytest.mark.parametrize("folder", FOLDERS)
def test_includes_point_down(folder):
    forbidden = [
        f"{path.relative_to(ROOT)} includes {header}"
        for path in sources(folder)
        for bracket, header in INCLUDE.findall(path.read_text())
        if not is_allowed(folder, bracket, header)
    ]
    assert forbidden == []


@pytest.mark.parametrize(
    ("folder", "line"),
    [
        ("ir", '#include "passes/fuse.h"'),
        ("ir", "#include <llvm/IR/Module.h>"),
        ("runtime", '#include "support/error.h"'),
        ("runtime", "#include <fmt/format.h>"),
        ("runtime", "#include <archive.h>"),
    ],
)
def test_the_rule_finds_faults(folder, line):
    assert not is_allowed(folder, *INCLUDE.findall(line)[0])
