"""Running other programs."""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"

Command = list[str | Path]


class CommandError(Exception):
    def __init__(self, command: Command, status: int) -> None:
        super().__init__(f"exit status {status} from: {shlex.join(map(str, command))}")


def log(message: str) -> None:
    print(message, file=sys.stderr)


def output_of(command: Command) -> str:
    process = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if process.returncode:
        raise CommandError(command, process.returncode)
    return process.stdout


def seconds_and_megabytes(command: Command) -> tuple[float, float]:
    """A child's peak memory starts at its parent's, so this process must not have loaded anything large."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=sys.stderr) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise CommandError(command, os.waitstatus_to_exitcode(status))
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6
