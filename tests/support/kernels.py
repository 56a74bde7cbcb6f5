"""A real Jupyter kernel, started in a project."""

import sys
from textwrap import dedent

from tests.support.waiting import DEADLINE_S, wait_until


class Kernel:
    def __init__(self, project):
        from jupyter_client import BlockingKernelClient

        self.displayed = []  # The data of each rich output, by its type.
        file = project.root.parent / "kernel.json"
        options = ["-f", file, "--transport=ipc", "--ip=kernel", "--HistoryManager.hist_file=:memory:"]
        project.spawn(
            sys.executable, "-m", "ipykernel_launcher", *options, env={"IPYTHONDIR": str(file.parent)}
        )
        wait_until(lambda: file.exists() and file.read_text().endswith("}"), "the kernel has started")
        self.client = BlockingKernelClient(connection_file=str(file))
        self.client.load_connection_file()
        self.client.ip = str(project.root / "kernel")
        self.client.start_channels()
        self.client.wait_for_ready(DEADLINE_S)

    def __call__(self, *cells):
        """What the cells print, with any warning or error, on one line."""
        texts = []

        def note(message):
            self.displayed += [message["content"]["data"]] if "data" in message["content"] else []
            if message["msg_type"] in ("stream", "error"):
                texts.append(message["content"].get("text") or f"{message['content']['evalue']}\n")

        for cell in cells:
            self.client.execute_interactive(dedent(cell), output_hook=note, timeout=4 * DEADLINE_S)
        return " ".join("".join(texts).splitlines())
