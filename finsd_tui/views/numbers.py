"""Numbers, short enough to read at a glance."""

import math


def short(value: float | None) -> str:
    if value is None:
        return "–"
    if not math.isfinite(value):
        return "not finite"
    for limit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if 0.9995 * limit <= abs(value) < 1e12:
            return f"{value / limit:.3g}{suffix}"
    text = f"{value:.3g}" if value == 0 or abs(value) >= 0.01 else f"{value:.2g}"
    return text.replace("e-0", "e-")


def percent(rate: float | None) -> str:
    return "–" if rate is None else f"{rate:.1%}"


def points(difference: float) -> str:
    """A difference of rates, in percentage points. Rounded twice, so that float error decides no tie."""
    return f"{round(100 * difference, 9):+z.1f}"


def duration(seconds: float) -> str:
    whole = round(seconds)
    if whole < 100:
        return f"{whole}s"
    return f"{round(whole / 60)}m" if whole < 3570 else "{}h{:02d}".format(*divmod(round(whole / 60), 60))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def checkpoint_name(epoch: int) -> str:
    return f"e{epoch}" if epoch else "base"
