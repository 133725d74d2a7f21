"""One task, and the private methods of ansible-core with which it is run."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleActionFail
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action import ActionBase

from .binary import UnpackError, unpacked
from .values import Result, plain

# Options of `ssh` that ask for a terminal: -t, -tt, -At, RequestTTY.
TERMINAL_OPTION = re.compile(r"(^|\s)-[46AaCfGgKkMNnqsVvXxYy]*t|(?i:requesttty[=\s]+(yes|force))")


@dataclass
class Task:
    action: ActionBase
    module: str
    arguments: dict[str, Any]
    variables: dict[str, Any]
    ignores_async: bool = False

    @property
    def host(self) -> str:
        return str(self.variables.get("inventory_hostname"))

    @property
    def folder(self) -> str:
        """Where a module runs on a local connection: beside the playbook."""
        return str(self.action._loader.get_basedir())

    @property
    def no_log(self) -> bool:
        return bool(self.action._task.no_log or self.action._play_context.no_log)

    @property
    def is_check(self) -> bool:
        return bool(self.action._task.check_mode)

    @property
    def shows_diff(self) -> bool:
        return bool(self.action._task.diff)

    @property
    def may_read_diff(self) -> bool:
        """Whether the playbook can. In newer cores, a task's conditions see its result unregistered."""
        task = self.action._task
        return bool(task.register) or "diff" in str([task.changed_when, task.failed_when, task.until])

    @property
    def is_async(self) -> bool:
        if self.ignores_async:
            return False
        return bool(self.action._task.async_val) and not self.action._connection.has_native_async

    @property
    def becomes(self) -> bool:
        return bool(self.action._connection.become)

    @property
    def is_on_windows(self) -> bool:
        return bool(getattr(self.action._connection._shell, "_IS_WINDOWS", False))

    @property
    def may_cache(self) -> bool:
        """The variable `converge_cache_binary` of the host that the module runs on."""
        variables = self.variables
        if self.action._task.delegate_to:
            variables = variables["ansible_delegated_vars"][self.action._task.delegate_to]
        return bool(boolean(self.action._templar.template(variables.get("converge_cache_binary", True))))

    def binary(self, folder: Path) -> Path:
        """The binary of a platform's folder, unpacked on the controller."""
        try:
            # Ansible makes this folder for each playbook, and removes it at the end.
            return unpacked(folder, scratch=Path(constants.DEFAULT_LOCAL_TMP), use_cache=self.may_cache)
        except UnpackError as error:
            raise AnsibleActionFail(str(error)) from None

    def environment(self) -> dict[str, str]:
        """What the keyword `environment` sets."""
        found: dict[str, Any] = {}
        self.action._compute_environment_string(found)
        return {str(name): str(value) for name, value in found.items()}

    def input(self) -> str:
        """The arguments as a module reads them, with Ansible's own, such as check mode."""
        arguments = dict(self.arguments)
        self.action._update_module_args(self.module, arguments, self.variables)
        return json.dumps(plain(arguments))

    def can_pipe(self) -> bool:
        """Whether a command on the host can be given standard input."""
        connection = self.action._connection
        if connection.transport == "ssh":
            options = (connection.get_option(f"ssh_{kind}") for kind in ("args", "common_args", "extra_args"))
            if any(TERMINAL_OPTION.search(option or "") for option in options):
                return False
            # Pipelining is off by default only because some `become` methods need a terminal.
            if not self.becomes:
                return True
        return bool(self.action._is_pipelining_enabled("new"))

    def shell(self, command: str, stdin: str | None = None, become: bool = True) -> tuple[int, str, str]:
        """Runs a command on the host. Returns its status, standard output and standard error."""
        data = stdin.encode(errors="surrogateescape") if stdin else None
        done = self.action._low_level_execute_command(command, in_data=data, sudoable=become)
        return done["rc"], done["stdout"], done["stderr"]

    def upload(self, binary: Path) -> str:
        """Copies a binary, packed or not, to the host until `clean_up`. Returns its path there."""
        shell = self.action._connection._shell
        folder = shell.tmpdir or self.action._make_tmp_path()
        path = str(shell.join_path(folder, f"converge{binary.suffix}"))
        self.action._transfer_file(str(binary), path)
        self.action._fixup_perms2([folder, path])
        return path

    def run_copy(self, binary: Path, environment: Mapping[str, str]) -> Result:
        """Runs the module from a copy of the binary, which is removed when the module ends."""
        copy = {"CONVERGE_LAUNCH_COPY": self.upload(binary), "CONVERGE_LAUNCH_MODULE": self.module}
        return self.execute(self.module, {**environment, **copy}, background=self.is_async)

    def execute(self, script: str, environment: Mapping[str, str], background: bool) -> Result:
        """Has Ansible copy a script of plugins/modules/ to the host, and run it on the arguments."""
        task = self.action._task
        environments = task.environment
        task.environment = [*(environments or []), dict(environment)]
        try:
            result: Result = self.action._execute_module(
                module_name=f"converge.aws.{script}",
                module_args=dict(self.arguments),
                task_vars=self.variables,
                wrap_async=background,
            )
            return result
        finally:
            task.environment = environments
            # A background job still needs its files, and removes them when it ends.
            if not background:
                self.clean_up()

    def clean_up(self) -> None:
        """Removes the task's temporary folder from the host, if it has one."""
        self.action._remove_tmp_path(self.action._connection._shell.tmpdir)
