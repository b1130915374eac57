"""What ssh is for a Link, on a Ray cluster: joins stdin and stdout to an `sh` on a node that Ray chooses.

The arguments are the CPUs to reserve and a custom resource that the node must have. Either may be empty.
"""

import os
import subprocess
import sys
import threading
from typing import Any, BinaryIO

CHUNK_BYTES = 1 << 20
PATIENCE_SECONDS = 60


class Shell:
    """A Ray actor. It is sent by value, so a node needs no part of ingot."""

    def __init__(self) -> None:
        self.messages = os.memfd_create("messages")
        shell_input, self.input = os.pipe()
        self.output, shell_output = os.pipe()
        # Ray kills an actor's children outright. Detached, the shell sees its input end, and cleans up.
        command = ["setsid", "--fork", "sh"]
        subprocess.run(command, stdin=shell_input, stdout=shell_output, stderr=self.messages, check=True)
        os.close(shell_input)
        os.close(shell_output)

    def write(self, data: bytes) -> None:
        while data:
            data = data[os.write(self.input, data) :]

    def end_input(self) -> None:
        os.close(self.input)

    def read(self) -> bytes:
        return os.read(self.output, CHUNK_BYTES)

    def read_messages(self) -> str:
        return os.pread(self.messages, CHUNK_BYTES, 0).decode(errors="replace")


def start_shell(ray: Any, cpus: str, resource: str) -> Any:
    ray.init(address="auto", log_to_driver=False, logging_level="error")
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    sizes = [node["CPU"] for node in nodes if "CPU" in node and (not resource or resource in node)]
    if not sizes:
        sys.exit(f"no node of the Ray cluster has {f'the resource {resource!r}' if resource else 'a CPU'}")
    # By default a whole node, since other work would spoil the times.
    reserved = int(cpus) if cpus else min(sizes)
    resources = {resource: 0.001} if resource else {}
    shell = ray.remote(Shell).options(num_cpus=reserved, resources=resources, max_concurrency=2).remote()
    if not ray.wait([shell.write.remote(b"")], timeout=PATIENCE_SECONDS)[0]:
        sys.exit(f"no node of the Ray cluster had {reserved:g} CPUs free in {PATIENCE_SECONDS} s")
    return shell


def relay(ray: Any, shell: Any, output: BinaryIO) -> None:
    def forward_input() -> None:
        while data := os.read(0, CHUNK_BYTES):
            ray.get(shell.write.remote(data))
        shell.end_input.remote()

    threading.Thread(target=forward_input, daemon=True).start()
    while data := ray.get(shell.read.remote()):
        output.write(data)
        output.flush()
    sys.stderr.write(ray.get(shell.read_messages.remote()))


def main(cpus: str, resource: str) -> None:
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Ray prints to stdout
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError:
        sys.exit(f"{sys.executable} has no Ray; install it with `pip install 'ingot[ray]'`")
    try:
        relay(ray, start_shell(ray, cpus, resource), output)
    except (ConnectionError, ray.exceptions.RayError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
