"""The `ingot` command of a wheel, which holds the compiler once: in the native module."""

import signal
import sys

from ingot._native import run_program


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the compiler's children would too
    return run_program(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
