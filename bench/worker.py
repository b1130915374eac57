"""An engine in a process of its own."""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from commands import HERE

PATIENCE_SECONDS = 120


class EngineError(Exception):
    pass


class Worker:
    """Runs engine.py. After each answer it is stopped, so that no spinning thread outlives its turn."""

    def __init__(self, engine: str, model: Path, flags: list[str], environment: dict[str, str]) -> None:
        self.messages = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, HERE / "engine.py", engine, model, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.messages,
            env=os.environ | environment,
        )

    def send(self, **request: object) -> None:
        assert self.process.stdin
        self.process.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):  # `receive` says why.
            os.write(self.process.stdin.fileno(), json.dumps(request, default=str).encode() + b"\n")

    def receive(self) -> Any:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0]:
            raise EngineError(f"no answer in {PATIENCE_SECONDS} s")
        line = self.process.stdout.readline()
        if not line:
            status = self.process.wait()
            self.messages.seek(0)
            words = self.messages.read().decode(errors="replace").split()
            raise EngineError(f"exit status {status}: ...{' '.join(words)[-160:]}")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(line)

    def ask(self, **request: object) -> Any:
        self.send(**request)
        return self.receive()

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
        self.messages.close()
