"""Runs clang-format and clang-tidy on all C and C++.

clang-tidy takes seconds a file, so a file that passed is not checked again until it, a header that it
includes or the configuration changes. The files that changed last go first.
"""

import argparse
import hashlib
import math
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PASSED = BUILD / "clang-tidy-passed"
SOURCE_FOLDERS = ["back_ends", "bench", "examples", "include", "python", "runtime", "src", "tests"]
INCLUDE_FOLDERS = [ROOT, ROOT / "include", ROOT / "src", ROOT / "tests"]


@cache
def includes(path: Path) -> set[Path]:
    names = re.findall(r'#include "(.+)"', path.read_text())
    folders = [path.parent, *INCLUDE_FOLDERS]
    return {folder / name for name in names for folder in folders if (folder / name).exists()}


def with_headers(source: Path) -> list[Path]:
    found = [source]
    for path in found:
        found += sorted(includes(path) - set(found))
    return found


def stamp(source: Path) -> Path:
    contents = [path.read_bytes() for path in [ROOT / ".clang-tidy", *with_headers(source)]]
    return PASSED / hashlib.sha256(b"\0".join(contents)).hexdigest()


def newest_first(sources: list[Path]) -> list[Path]:
    changed: list[str] = []
    for command in (["diff", "--name-only", "HEAD"], ["log", "--name-only", "--format="]):
        changed += subprocess.run(["git", *command], cwd=ROOT, capture_output=True, text=True).stdout.split()
    age = {ROOT / name: position for position, name in reversed(list(enumerate(changed)))}
    return sorted(sources, key=lambda source: sorted(age.get(path, -1) for path in with_headers(source)))


def tidy(source: Path, deadline: float) -> bool | None:
    """Whether the file passes, or None if there was no time left to check it."""
    passed = stamp(source)
    if passed.exists():
        return True
    if time.monotonic() > deadline:
        return None
    command = ["clang-tidy-19", "--quiet", "-p", str(BUILD), str(source)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 0:
        passed.touch()
    else:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="check only these")
    parser.add_argument("--format", action="store_true", help="reformat the files, and check nothing")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no clang-tidy after this long")
    args = parser.parse_args()

    everything = (path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*"))
    files = [
        path.resolve()
        for path in args.files or everything
        if path.suffix in (".c", ".cc", ".cpp", ".h", ".hpp")
    ]
    mode = ["-i"] if args.format else ["--dry-run", "--Werror"]
    status = subprocess.run(["clang-format-19", *mode, *files], stdin=subprocess.DEVNULL).returncode
    if args.format:
        return status

    PASSED.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + args.seconds
    # The examples are projects of their own, and include headers that only their builds make.
    built = [path for path in files if not path.is_relative_to(ROOT / "examples")]
    sources = newest_first([path for path in built if path.suffix not in (".h", ".hpp")])
    with ThreadPoolExecutor(args.jobs) as pool:
        results = list(pool.map(lambda source: tidy(source, deadline), sources))
    print(f"clang-tidy: {results.count(True)} files passed, {results.count(False)} failed")
    if None in results:
        print(
            f"clang-tidy: out of time; the {results.count(None)} files that changed longest ago are unchecked"
        )
    return 1 if status != 0 or False in results else 0


if __name__ == "__main__":
    sys.exit(main())
