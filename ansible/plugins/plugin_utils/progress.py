"""Shows what a module on the controller is waiting for, while it waits.

The module writes its lines to a named pipe, which also works where Ansible holds its standard
error, as under `become`, and leaves standard error to CONVERGE_LOG.
"""

from __future__ import annotations

import os
import secrets
import select
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ansible.utils.display import Display

from .task import Task
from .values import printable

# A task that ends sooner shows nothing. Its lines wait in the pipe until then.
QUIET_SECONDS = 10


@contextmanager
def shown(task: Task) -> Iterator[dict[str, str]]:
    """Yields the environment that makes a module report, and shows its lines until the block ends."""
    if task.no_log:
        yield {}
        return
    with ExitStack() as stack:
        try:
            path, pipe = open_pipe(stack, for_another_user=task.becomes)
        except OSError:
            # Some file systems have no named pipes, which is no reason to fail a task.
            environment = {}
        else:
            ended = threading.Event()
            reader = threading.Thread(target=relay, args=(pipe, task.host, ended), daemon=True)
            reader.start()
            stack.callback(reader.join)
            stack.callback(ended.set)
            environment = {"CONVERGE_PROGRESS_PIPE": path}
        yield environment


def open_pipe(stack: ExitStack, for_another_user: bool) -> tuple[str, int]:
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="converge-"))
    path = os.path.join(folder, secrets.token_hex(16))
    os.mkfifo(path, 0o600)
    if for_another_user:
        # Whoever is told the name may write. Nobody else can read, or list the folder.
        os.chmod(folder, 0o711)
        os.chmod(path, 0o622)
    # For writing too, so that it does not read as ended while the module has it closed.
    pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    stack.callback(os.close, pipe)
    return path, pipe


def relay(pipe: int, host: str, ended: threading.Event) -> None:
    if ended.wait(QUIET_SECONDS):
        return
    unfinished = b""
    while True:
        is_last_round = ended.is_set()
        if select.select([pipe], [], [], 0 if is_last_round else 0.1)[0]:
            *lines, unfinished = (unfinished + os.read(pipe, 1 << 16)).split(b"\n")
            for line in lines:
                text = printable(line.decode(errors="replace"))
                # Not on standard output, which a callback such as `json` needs for itself.
                Display().display(f"progress: [{host}] {text}", stderr=True)
        if is_last_round:
            return
