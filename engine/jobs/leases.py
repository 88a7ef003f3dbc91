"""A lease on a card: a locked file that every workspace and user on this host looks at."""

import os
from contextlib import suppress
from pathlib import Path

from engine.store.locks import try_lock


def take_lease(uuid: str) -> int | None:
    """Returns the descriptor that holds the lease, or None if another job has the card."""
    # Not the temporary folder of the environment, which clusters often make private to a user.
    path = Path(os.environ.get("FINSD_LEASES", "/tmp")) / f"finsd-{uuid}.lease"
    with suppress(FileExistsError):
        created = os.open(path, os.O_CREAT | os.O_EXCL)
        os.fchmod(created, 0o444)
        os.close(created)
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    if try_lock(descriptor):
        return descriptor
    os.close(descriptor)
    return None
