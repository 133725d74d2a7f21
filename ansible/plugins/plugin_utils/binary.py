"""Unpacks one of the collection's binaries on the controller, once.

The collection holds them compressed, and may be read-only. So they are unpacked into the cache that
launch.sh keeps on other hosts, under the same rules.

in-collection.sh runs this file as a program, with whatever `python3` there is. So it imports
nothing of Ansible's, and keeps to what Python 3.6 has.
"""

import fcntl
import hashlib
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

# eks_kubeconfig knows this name, and never stores a path inside.
CACHE_NAME = "converge-ansible"

# A file that has not been read for this long is removed when another arrives.
UNUSED_SECONDS = 30 * 86400


class UnpackError(Exception):
    """The binary cannot be had. The text is a sentence for the user."""


def unpacked(folder: Path, scratch: Path, use_cache: bool = True) -> Path:
    """The binary of a platform's folder: in the user's cache, or failing that in `scratch`."""
    try:
        checksum = (folder / "sha256").read_text().strip()
        # Once the cache has failed, trying it again could mean unpacking for every task.
        if use_cache and not is_intact(scratch / CACHE_NAME / checksum):
            with suppress(OSError):
                binary = keep(folder, private_folder(cache_home()) / checksum)
                if os.access(binary, os.X_OK):
                    return binary
        return keep(folder, private_folder(scratch) / checksum)
    except OSError as error:
        raise UnpackError(f"converge.aws cannot unpack its binary: {error}.") from error


def cache_home() -> Path:
    chosen = Path(os.environ.get("XDG_CACHE_HOME", ""))
    folder = chosen if chosen.is_absolute() else Path(os.environ.get("HOME", ""), ".cache")
    if not folder.is_absolute():
        raise FileNotFoundError("there is no home folder")
    if not folder.is_dir():
        require_own(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def private_folder(parent: Path) -> Path:
    """Under sudo, HOME can still be the login user's. Nothing is made in, or run from, another's folder."""
    require_own(parent)
    folder = parent / CACHE_NAME
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.is_symlink():
        raise NotADirectoryError(f"{folder} is a link")
    require_own(folder)
    if stat.S_IMODE(folder.stat().st_mode) != 0o700:
        folder.chmod(0o700)
    return folder


def require_own(path: Path) -> None:
    if path.stat().st_uid != os.geteuid():
        raise PermissionError(f"{path} belongs to another user")


def seal(binary: Path) -> int:
    """The modification time of a file that has been checked against the checksum which is its name.

    Any write changes that time, so a task need not read the whole file to know that it is sound.
    """
    return 1_000_000_000 + 2 * int(binary.name[:6], 16)


def is_own_program(path: Path) -> bool:
    if not os.path.lexists(path):
        return False
    found = path.lstat()
    return stat.S_ISREG(found.st_mode) and found.st_uid == os.geteuid() and bool(found.st_mode & stat.S_IXUSR)


def is_intact(binary: Path) -> bool:
    return is_own_program(binary) and binary.lstat().st_mtime == seal(binary)


def keep(folder: Path, binary: Path) -> Path:
    """Makes sure that `binary` is the folder's binary."""
    if is_intact(binary):
        return binary
    lock = os.open(binary.parent, os.O_RDONLY)
    try:
        # The lock only spares parallel forks the work, so a file system without locks will do.
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        if is_intact(binary):
            return binary
        if is_own_program(binary) and hashlib.sha256(binary.read_bytes()).hexdigest() == binary.name:
            os.utime(binary, (time.time(), seal(binary)))
        else:
            install(decompress(folder / "converge.xz", binary.name), binary)
            remove_unused(binary.parent)
        return binary
    finally:
        os.close(lock)


def decompress(packed: Path, checksum: str) -> bytes:
    try:
        # Here, because most tasks never need it.
        import lzma
    except ImportError as error:
        raise UnpackError(
            f"converge.aws needs Python's standard module lzma, and {sys.executable} was built without it."
        ) from error
    with suppress(lzma.LZMAError):
        program = lzma.decompress(packed.read_bytes())
        if hashlib.sha256(program).hexdigest() == checksum:
            return program
    raise UnpackError(f"{packed} is damaged: install the collection converge.aws again.")


def install(program: bytes, binary: Path) -> None:
    """Fills a new file and only then names it, so that a kill or a crash leaves no half of a binary."""
    descriptor, new = tempfile.mkstemp(prefix="new.", dir=binary.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(program)
            file.flush()
            os.fsync(descriptor)
        os.chmod(new, 0o700)
        os.utime(new, (time.time(), seal(binary)))
        if binary.is_dir() and not binary.is_symlink():
            shutil.rmtree(binary)
        os.replace(new, binary)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(new)


def remove_unused(cache: Path) -> None:
    """Not every other version: a second project may still use one."""
    for path in cache.iterdir():
        with suppress(OSError):
            if path.lstat().st_atime < time.time() - UNUSED_SECONDS:
                path.unlink()


def main(folder: str, *arguments: str) -> int:
    """Runs the binary of a platform's folder."""
    with tempfile.TemporaryDirectory(prefix="converge-") as scratch:
        try:
            return subprocess.call([str(unpacked(Path(folder), Path(scratch))), *arguments])
        except (UnpackError, OSError) as error:
            print(error, file=sys.stderr)
            return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
