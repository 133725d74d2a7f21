"""Ansible's values as JSON for a module, and the module's output as a result."""

from __future__ import annotations

import datetime
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

Result = dict[str, Any]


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


def printable(text: str) -> str:
    """`text` on one line, with escapes for all that a terminal would obey."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def parse_result(module: str, status: int, stdout: str, stderr: str) -> Result:
    """The result is one line. A login script may print others."""
    # Not `splitlines`, which also splits at characters that JSON leaves as they are.
    for line in reversed(stdout.split("\n")):
        if "{" in line:
            with suppress(ValueError):
                result: Result = json.loads(line[line.index("{") :])
                return result
    return {
        "failed": True,
        "msg": f"{module} ended with status {status} and no result.",
        "rc": status,
        "module_stdout": stdout,
        "module_stderr": stderr,
    }
