"""An sshd on loopback with its own keys, and an `ssh` that knows no other server."""

import contextlib
import getpass
import os
import shlex
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def processes_in(folder):
    """The command lines of the processes that work under a folder."""
    commands = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(folder):
                commands.append((process / "cmdline").read_text())
    return commands


class SshServer:
    """Starts `sshd -i` for each connection, as inetd would, so a test can count them and cut them.

    Every host's name leads here. The far side has `bin` on its PATH, and `temporary` as its TMPDIR.
    """

    def __init__(self, folder):
        self.folder = folder
        self.bin = folder / "far-bin"
        self.temporary = folder / "far's $(tmp) *"
        self.connections = []
        self.daemons = []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        for path in (self.bin, self.temporary):
            path.mkdir(parents=True)
        for key in ("host", "user"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        self._configure_server()
        self._configure_client()
        self.thread = threading.Thread(target=self._serve)
        self.thread.start()

    def _configure_server(self):
        # The system's programs, but no ingot that happens to be installed.
        tools = self.folder / "tools"
        tools.mkdir()
        for program in Path("/usr/bin").iterdir():
            if not program.name.startswith("ingot"):
                (tools / program.name).symlink_to(program)
        variables = {"PATH": f"{self.bin}:{tools}", "HOME": self.folder, "TMPDIR": self.temporary}
        exports = shlex.join(f"{name}={value}" for name, value in variables.items())
        write_script(
            self.folder / "login",
            f'printf "Welcome, with no newline"; export {exports}; eval "$SSH_ORIGINAL_COMMAND"',
        )
        (self.folder / "sshd_config").write_text(
            f"HostKey {self.folder}/host\nAuthorizedKeysFile {self.folder}/user.pub\nStrictModes no\n"
            f"AuthenticationMethods publickey\nAllowUsers {getpass.getuser()}\nPermitUserRC no\n"
            f"SetEnv HOME={self.folder}\nForceCommand exec {self.folder}/login\n"
        )

    def _configure_client(self):
        self.trust("host")
        (self.folder / "ssh_config").write_text(
            f"HostName 127.0.0.1\nPort {self.port}\nHostKeyAlias board\nBatchMode yes\n"
            f"UserKnownHostsFile {self.folder}/known_hosts\nGlobalKnownHostsFile /dev/null\n"
            f"IdentityFile {self.folder}/user\nIdentitiesOnly yes\nIdentityAgent none\n"
            "KexAlgorithms curve25519-sha256\nRequestTTY force\nRemoteCommand tmux\n"
        )
        write_script(self.folder / "bin/ssh", f'exec {shutil.which("ssh")} -F {self.folder}/ssh_config "$@"')

    def trust(self, key):
        """Makes the client expect this key, or none."""
        known = "board " + (self.folder / f"{key}.pub").read_text() if key else ""
        (self.folder / "known_hosts").write_text(known)

    def _serve(self):
        command = [SSHD, "-i", "-f", self.folder / "sshd_config", "-E", self.folder / "sshd.log"]
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                self.connections.append(connection)
                self.daemons.append(subprocess.Popen(command, stdin=connection, stdout=connection))

    def cut(self):
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def is_clean(self):
        return not any(self.temporary.iterdir()) and not processes_in(self.temporary)

    def reset(self):
        self.cut()
        while self.daemons:
            self.daemons.pop().wait()
            self.connections.pop().close()
        for program in self.bin.iterdir():
            program.unlink()
        self.trust("host")

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()
