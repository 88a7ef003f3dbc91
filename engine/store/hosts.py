"""Keeps a workspace to one host at a time: SQLite's WAL mode is unsafe across hosts."""

import fcntl
import os
import socket
from pathlib import Path

from engine.errors import UserError
from engine.store.locks import try_lock

_LOCAL_LOCK_SYSTEMS = ("fuse", "gpfs", "beegfs", "9p", "virtiofs")
_LOCAL_LOCK_OPTIONS = {"nolock", "local_lock=all", "local_lock=flock", "localflock", "nobrl"}


def claim_for_this_host(root: Path) -> int:
    """Returns a lock that is shared with this host's other users of the database."""
    descriptor = os.open(root / ".host", os.O_RDWR | os.O_CREAT, 0o666)
    try:
        _claim(descriptor, root)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def require_no_other_host(root: Path) -> None:
    """For a reader that may not write, and so cannot claim it. SQLite keeps its log while it is open."""
    if (root / "finsd.db-wal").exists() and (root / ".host").exists():
        _require_this_host((root / ".host").read_text(errors="replace"))


def _claim(descriptor: int, root: Path) -> None:
    def holder() -> str:
        return os.pread(descriptor, 256, 0).decode(errors="replace")

    host = socket.gethostname()
    if try_lock(descriptor) and (last := holder()) != host:
        if last and (root / "finsd.db-wal").exists() and _locks_stay_on_their_host(root):
            raise UserError(
                f"it was left open on {last}, and this file system cannot say whether it still is; "
                f"open it from there, or if no finsd runs there, delete {root / '.host'}"
            )
        os.pwrite(descriptor, host.encode(), 0)
        os.ftruncate(descriptor, len(host.encode()))
        os.fsync(descriptor)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    _require_this_host(holder())


def _require_this_host(holder: str) -> None:
    if holder != socket.gethostname():
        raise UserError(f"it is in use on {holder}; open it from there")


def _locks_stay_on_their_host(root: Path) -> bool:
    import psutil

    mounts = [mount for mount in psutil.disk_partitions(all=True) if root.is_relative_to(mount.mountpoint)]
    return any(
        mount.fstype.startswith(_LOCAL_LOCK_SYSTEMS) or _LOCAL_LOCK_OPTIONS & set(mount.opts.split(","))
        for mount in sorted(mounts, key=lambda mount: len(mount.mountpoint))[-1:]
    )
