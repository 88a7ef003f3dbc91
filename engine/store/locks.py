"""File locks. The kernel frees one when its last holder dies, so a held lock proves life."""

import fcntl
import os
import socket
from pathlib import Path

from engine.errors import UserError


def try_lock(descriptor: int, mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return not try_lock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def claim_for_this_host(path: Path) -> int:
    """Shares a lock with this host's other users of the database: WAL mode is unsafe across hosts."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    host = socket.gethostname().encode()
    if try_lock(descriptor) and os.pread(descriptor, 256, 0) != host:
        os.pwrite(descriptor, host, 0)
        os.ftruncate(descriptor, len(host))
        os.fsync(descriptor)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    holder = os.pread(descriptor, 256, 0)
    if holder != host:
        os.close(descriptor)
        raise UserError(f"{path.parent} is in use on {holder.decode(errors='replace')}; open it from there")
    return descriptor
