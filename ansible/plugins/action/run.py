"""Runs a converge.aws module: in place on a local connection, copied to the host otherwise.

meta/runtime.yml routes every module here. The binaries lie in plugins/modules/__SYSTEM_CPU/, where
Ansible's loader finds them and `ansible-doc --list` does not.
"""

from __future__ import annotations

import datetime
import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

MODULES = Path(__file__).parent.parent / "modules"

# The `module_defaults` groups that reach community.aws's EKS modules, as core spells them. A
# collection cannot join another's group, so they are applied here.
BORROWED_GROUPS = ("group/ansible.builtin.aws", "group/community.aws.aws")

# Needs a shell and nothing else on the host. `getconf` fails where the C library is not glibc.
PLATFORM_PROBE = "echo converge-platform $(uname -sm) $(getconf GNU_LIBC_VERSION 2>/dev/null)"

# What `uname` prints, in the words of Rust, which names the folders.
RUST_NAMES = {"darwin": "macos", "arm64": "aarch64", "amd64": "x86_64"}


class Platform(NamedTuple):
    """What decides whether a binary runs on a host."""

    system: str
    cpu: str
    glibc: str | None

    @classmethod
    def of_controller(cls) -> Platform:
        try:
            glibc = (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2]
        except (OSError, ValueError):
            glibc = ""
        uname = os.uname()
        return cls(uname.sysname, uname.machine, glibc or None)

    @classmethod
    def from_probe(cls, output: str) -> Platform | None:
        # A login script may print lines of its own.
        for line in output.splitlines():
            words = line.split()
            if len(words) >= 3 and words[0] == "converge-platform":
                return cls(words[1], words[2], words[4] if len(words) > 4 else None)
        return None

    def binaries(self) -> Path:
        """The folder of the binaries that run here. Fails the task if there is none."""
        name = "_".join(RUST_NAMES.get(word.lower(), word.lower()) for word in (self.system, self.cpu))
        folder = MODULES / f"__{name}"
        remedy = "run the task on another host with delegate_to, or build the collection for this one"
        if not folder.is_dir():
            others = ", ".join(sorted(path.name[2:] for path in MODULES.glob("__*_*/"))) or "no system"
            raise AnsibleActionFail(f"converge.aws has no binary for {name}, only for {others}: {remedy}.")
        requirement = folder / "oldest-glibc"
        if requirement.exists():
            oldest = requirement.read_text().strip()
            if self.glibc is None or version(self.glibc) < version(oldest):
                raise AnsibleActionFail(
                    f"converge.aws needs glibc {oldest} or later, and this host has "
                    f"{self.glibc or 'another C library'}: {remedy}."
                )
        return folder


def version(text: str) -> list[int]:
    return [int(part) for part in text.split(".") if part.isdigit()]


def plain(value: object) -> Any:
    """A copy of `value` in JSON's own types.

    Ansible's encoders differ between releases: 2.16's would send a vault value's ciphertext.
    """
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [plain(item) for item in value]
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return str(value)


class ActionModule(ActionBase):
    _supports_check_mode = True
    _supports_async = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        task_vars = task_vars or {}
        result: dict[str, Any] = super().run(tmp, task_vars)
        module = self._module_name()
        arguments = plain({**self._borrowed_defaults(task_vars), **self._task.args})

        local = self._connection.transport == "local"
        folder = (Platform.of_controller() if local else self._probe_platform()).binaries()
        binary = folder / module
        if local and not self._task.async_val and not self._connection.become and os.access(binary, os.X_OK):
            result.update(self._run_in_place(binary, arguments, task_vars))
        else:
            result.update(self._run_on_host(f"converge.aws.{folder.name}.{module}", arguments, task_vars))
        return result

    def _module_name(self) -> str:
        """The module's own name. The task may use a short name, an alias or a redirect."""
        found = self._shared_loader_obj.module_loader.find_plugin_with_context(
            self._task.action, collection_list=self._task.collections
        )
        collection, _, name = str(found.resolved_fqcn).rpartition(".")
        if collection != "converge.aws":
            raise AnsibleActionFail(f"{self._task.action} is not a module of converge.aws.")
        return name

    def _borrowed_defaults(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        # Outermost first. As in core, an inner entry for a group replaces the outer one whole.
        groups: dict[str, Any] = {}
        for level in self._task.module_defaults or []:
            groups.update({name: level[name] for name in level if name in BORROWED_GROUPS})
        defaults: dict[str, Any] = {}
        for values in groups.values():
            defaults.update(self._templar.template(values) or {})
        # Before 2.19, `omit` is a placeholder text that templating leaves in place.
        omit = task_vars.get("omit")
        return {name: value for name, value in defaults.items() if not isinstance(omit, str) or value != omit}

    def _probe_platform(self) -> Platform:
        # Not from facts: gathering them needs Python on the host.
        probe = self._low_level_execute_command(PLATFORM_PROBE, sudoable=False)
        platform = Platform.from_probe(probe["stdout"])
        if platform is None:
            raise AnsibleActionFail(
                "converge.aws runs on hosts with a POSIX shell, and `uname -sm` gave no answer on this one: "
                "run the task on another host with delegate_to."
            )
        return platform

    def _run_on_host(self, module: str, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Any:
        wrap_async = bool(self._task.async_val) and not self._connection.has_native_async
        try:
            return self._execute_module(
                module_name=module, module_args=arguments, task_vars=task_vars, wrap_async=wrap_async
            )
        finally:
            # A background job still needs its files, and removes them when it ends.
            if not wrap_async:
                self._remove_tmp_path(self._connection._shell.tmpdir)

    def _run_in_place(self, binary: Path, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Any:
        self._update_module_args(binary.name, arguments, task_vars)
        environment: dict[str, Any] = {}
        self._compute_environment_string(environment)
        self._display.vvv(f"EXEC {binary}", host=task_vars.get("inventory_hostname"))
        try:
            # On standard input, so that no secret reaches a file or a command line.
            done = subprocess.run(
                [binary],
                input=json.dumps(plain(arguments)).encode(),
                capture_output=True,
                cwd=self._loader.get_basedir(),
                env={**os.environ, **{str(name): str(value) for name, value in environment.items()}},
                check=False,
            )
        except OSError as error:
            return {"failed": True, "msg": f"Cannot run {binary}: {error.strerror}."}

        stderr = done.stderr.decode(errors="replace")
        if stderr and not self._task.no_log:
            self._display.vvv(stderr, host=task_vars.get("inventory_hostname"))
        try:
            return json.loads(done.stdout)
        except ValueError:
            return {
                "failed": True,
                "msg": f"{binary.name} ended with status {done.returncode} and no result.",
                "rc": done.returncode,
                "module_stdout": done.stdout.decode(errors="replace"),
                "module_stderr": stderr,
            }
