"""The action plugin of every converge.aws module, to which meta/runtime.yml routes them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

from ..plugin_utils import local, plan, remote
from ..plugin_utils.task import Task
from ..plugin_utils.values import Result, plain

# The `module_defaults` groups that reach community.aws's EKS modules, as core spells them. A
# collection cannot join another's group, so they are applied here.
BORROWED_GROUPS = ("group/ansible.builtin.aws", "group/community.aws.aws")


class ActionModule(ActionBase):
    _supports_check_mode = True
    _supports_async = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        task_vars = task_vars or {}
        result: Result = super().run(tmp, task_vars)
        module = self._module_name()
        arguments = plain({**self._borrowed_defaults(task_vars), **self._task.args})
        task = Task(self, module, arguments, task_vars)
        run = local.run if self._connection.transport == "local" else remote.run
        if task.is_async and plan.wants_disruptions(task):
            # A job's result never passes through this plugin, and a second check costs only reads.
            plan.show_disruptions(task, run(replace(task, ignores_async=True)))
        result.update(run(task))
        if plan.wants_disruptions(task):
            plan.show_disruptions(task, result)
        return plan.with_one_diff(task, result)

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
