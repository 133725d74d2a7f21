"""Which of the collection's binaries runs on a host.

They lie compressed in plugins/modules/__SYSTEM_CPU/, where `ansible-doc --list` does not look.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from ansible.errors import AnsibleActionFail

MODULES = Path(__file__).parent.parent / "modules"

# What `uname` prints for the words of Rust, which name the folders.
UNAME_WORDS = {
    "linux": ["Linux"],
    "macos": ["Darwin"],
    "freebsd": ["FreeBSD"],
    "aarch64": ["aarch64", "arm64"],
    "x86_64": ["x86_64", "amd64"],
}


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
    def parse(cls, text: str) -> Platform | None:
        """Reads what `uname -sm` and `getconf GNU_LIBC_VERSION` print: `Linux x86_64 glibc 2.36`."""
        words = text.split()
        return cls(words[0], words[1], words[3] if len(words) > 3 else None) if len(words) >= 2 else None

    def folder(self) -> Path:
        """The folder of the binary that runs here. Fails the task if there is none."""
        name = f"{rust_name(self.system)}_{rust_name(self.cpu)}"
        folder = MODULES / f"__{name}"
        remedy = "run the task on another host with delegate_to, or build the collection for this one"
        if not folder.is_dir():
            others = ", ".join(sorted(path.name[2:] for path in folders())) or "no system"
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


def rust_name(word: str) -> str:
    return next((name for name, words in UNAME_WORDS.items() if word in words), word.lower())


def folders() -> list[Path]:
    return [binary.parent for binary in MODULES.glob("__*_*/converge.xz")]


def checksums() -> dict[str, str]:
    """Each binary's SHA-256, by SYSTEM_CPU in every spelling that `uname` may use."""
    found = {}
    for folder in folders():
        system, _, cpu = folder.name[2:].partition("_")
        checksum = (folder / "sha256").read_text().strip()
        for system_word in UNAME_WORDS.get(system, [system]):
            for cpu_word in UNAME_WORDS.get(cpu, [cpu]):
                found[f"{system_word}_{cpu_word}"] = checksum
    return found
