"""Runs a module on the controller: in place, unless `become` or `async` needs a copy."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ansible.utils.display import Display

from . import progress
from .platforms import Platform
from .task import Task
from .values import Result, parse_result


def run(task: Task) -> Result:
    folder = Platform.of_controller().folder()
    binary = task.binary(folder)
    if task.is_async:
        return task.run_copy(binary, {})
    with progress.shown(task) as environment:
        if task.becomes or not os.access(binary, os.X_OK):
            return task.run_copy(binary, environment)
        # What eks_kubeconfig stores if it has nowhere to keep a copy of itself.
        lasting = {"CONVERGE_COLLECTION_COMMAND": str(folder.resolve() / "converge")}
        return run_in_place(task, binary, {**environment, **lasting})


def run_in_place(task: Task, binary: Path, environment: Mapping[str, str]) -> Result:
    Display().vvv(f"EXEC {binary} {task.module}", host=task.host)
    try:
        # On standard input, so that no secret reaches a file or a command line.
        done = subprocess.run(
            [binary, task.module],
            input=task.input(),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=task.folder,
            env={**os.environ, **task.environment(), **environment},
            check=False,
        )
    except OSError as error:
        return {"failed": True, "msg": f"Cannot run {binary}: {error.strerror}."}
    if done.stderr and not task.no_log:
        Display().vvv(done.stderr, host=task.host)
    return parse_result(task.module, done.returncode, done.stdout, done.stderr)
