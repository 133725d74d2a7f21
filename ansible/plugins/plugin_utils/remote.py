"""Runs a module on another host: from the binary that is cached there, or else from a copy.

The host's side of the cache is launch.sh. With the binary in place, a task is one command on the
host, which finds the platform, checks the binary and runs it.
"""

from __future__ import annotations

import json
import shlex
from pathlib import Path

from ansible.errors import AnsibleActionFail

from .platforms import MODULES, Platform, checksums
from .task import Task
from .values import Result, parse_result

LAUNCHER = MODULES / "__host" / "launch.sh"
LAUNCHER_AS_MODULE = "__host.launch"

# The key of the launcher's own answers, which launch.sh lists. No module's result has it.
CACHE = "converge_cache"

# ssh's own configuration can force a terminal, on which a shell would wait for more input for ever.
ON_A_TERMINAL = {CACHE: "terminal"}
READ_SCRIPT = f"if test -t 0; then echo {shlex.quote(json.dumps(ON_A_TERMINAL))}; else /bin/sh -s; fi"

# Needs a shell and nothing else on the host. `getconf` fails where the C library is not glibc.
PLATFORM_PROBE = "echo converge-platform $(uname -sm) $(getconf GNU_LIBC_VERSION 2>/dev/null)"


def run(task: Task) -> Result:
    if task.is_on_windows or not task.may_cache:
        return task.run_copy(task.binary(folder_for(probe_platform(task))), {})

    # A job in the background cannot ask for an upload, so the binary is made sure of beforehand.
    module = "" if task.is_async else task.module
    answer = launch(task, module)
    if answer.get(CACHE) == "unpackable":
        # A third of the bytes to send.
        answer = launch(task, module, upload=folder_for(answer["platform"]) / "converge.xz")
    if answer.get(CACHE) == "missing":
        answer = launch(task, module, upload=task.binary(folder_for(answer["platform"])))
    if answer.get(CACHE) == "unusable":
        return task.run_copy(task.binary(folder_for(answer["platform"])), {})
    if answer.get(CACHE) == "ready":
        return task.execute(LAUNCHER_AS_MODULE, launcher_environment(task.module), background=True)
    return answer


def launch(task: Task, module: str, upload: Path | None = None) -> Result:
    """Runs the launcher and waits. Returns its own answer, or the module's result."""
    try:
        environment = launcher_environment(module, task.upload(upload) if upload else "")
        if task.can_pipe():
            answer = parse_result(task.module, *task.shell(READ_SCRIPT, stdin=script(task, environment)))
            if answer != ON_A_TERMINAL:
                return answer
        return task.execute(LAUNCHER_AS_MODULE, environment, background=False)
    finally:
        task.clean_up()


def launcher_environment(module: str, upload: str = "") -> dict[str, str]:
    return {
        "CONVERGE_LAUNCH_BINARIES": " ".join(f"{name}:{checksum}" for name, checksum in checksums().items()),
        "CONVERGE_LAUNCH_MODULE": module,
        "CONVERGE_LAUNCH_UPLOAD": upload,
    }


def script(task: Task, environment: dict[str, str]) -> str:
    """The launcher with its environment and input. `printf` is built in, so no command line shows them."""
    variables = [f"{name}={value}" for name, value in {**task.environment(), **environment}.items()]
    return (
        f"export {shlex.join(variables)}\n"
        f"printf %s {shlex.quote(task.input())} | (\nset -- -\n{LAUNCHER.read_text()})\n"
    )


def probe_platform(task: Task) -> str:
    # Not from facts: gathering them needs Python on the host.
    _, stdout, _ = task.shell(PLATFORM_PROBE, become=False)
    # A login script may print lines of its own.
    return stdout.partition("converge-platform ")[2].partition("\n")[0]


def folder_for(description: str) -> Path:
    platform = Platform.parse(description)
    if platform is None:
        raise AnsibleActionFail(
            "converge.aws runs on hosts with a POSIX shell, and `uname -sm` gave no answer on this one: "
            "run the task on another host with delegate_to."
        )
    return platform.folder()
