"""Started by a supervisor as `python -P -m engine.worker WORKSPACE JOB`."""

import gc
import os
import signal
import sys
import threading
from pathlib import Path


def _die_with_supervisor() -> None:
    """Standard input is a pipe from the supervisor. Without one, nothing could stop this job or clean up."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    threading.Thread(target=_die_with_supervisor, daemon=True).start()
    # After the watchdog, since importing torch takes seconds. Its objects last, so are never worth a search.
    gc.disable()
    from engine.worker.job import run_job

    gc.freeze()
    gc.enable()
    run_job(Path(sys.argv[1]), int(sys.argv[2]))
    # All is recorded, and the next job waits for this one's card: skip torch's slow teardown.
    sys.stderr.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
