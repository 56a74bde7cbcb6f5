"""What one process can tell of another."""

import subprocess
from contextlib import suppress
from pathlib import Path


def is_suspended(pid: int) -> bool:
    """Whether Ctrl-Z, or another such signal, has stopped the process."""
    with suppress(OSError):
        if Path("/proc/self/stat").exists():
            return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"T")
        listed = subprocess.run(["ps", "-o", "state=", "-p", str(pid)], capture_output=True)
        return listed.stdout.strip().startswith(b"T")
    return False
