"""Kills a worker at the first audited call that matches $TEST_KILL_AT, such as one in an adapter's write."""

import os
import re
import signal
import sys


def _kill_on_match(event, arguments):
    if event in ("open", "os.rename") and re.search(os.environ["TEST_KILL_AT"], f"{event} {arguments[0]}"):
        os.kill(os.getpid(), signal.SIGKILL)


if "engine.worker" in sys.orig_argv:
    sys.addaudithook(_kill_on_match)
