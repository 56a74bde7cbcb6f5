"""File systems that are small or read-only, where the tester may mount one."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest


@contextmanager
def mounted(folder, options):
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("This needs the right to mount a tmpfs.")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)  # The test's server may still be using it.
