"""Shows a module's plan: its text under `--diff`, and its disruptions under `--check` alone."""

from __future__ import annotations

from ansible import constants
from ansible.utils.display import Display

from .task import Task
from .values import Result, printable


def with_one_diff(task: Task, result: Result) -> Result:
    """Ansible prints `prepared`, the text, but also its own rendering of any `before` and `after`.

    It hands one and the same result to the printer and to the playbook, so those two can go only
    where the playbook cannot read them.
    """
    if "prepared" not in result.get("diff", {}) or task.may_read_diff:
        return result
    return {**result, "diff": {"prepared": result["diff"]["prepared"]}}


def wants_disruptions(task: Task) -> bool:
    return task.is_check and not task.shows_diff and not task.no_log


def show_disruptions(task: Task, result: Result) -> None:
    for line in result.get("disruptions", []):
        text = f"disruption: [{task.host}] {printable(line)}"
        # Not on standard output, which a callback such as `json` needs for itself.
        Display().display(text, color=constants.COLOR_CHANGED, stderr=True)
