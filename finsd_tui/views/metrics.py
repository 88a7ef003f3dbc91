"""The metrics that are charted."""

from finsd_tui.views.plot import Metric

_KL = Metric("kl", "KL per token", by_epoch=False)
WINDOW = Metric("window_tokens", "Window length", by_epoch=False)
RESULTS = (
    _KL,
    Metric("fixed_kl", "KL, fixed windows", by_epoch=True),
    Metric("accuracy", "Accuracy", by_epoch=True, is_rate=True),
    WINDOW,
    Metric("mean_tokens", "Answer length", by_epoch=True),
    Metric("completion_rate", "Completion", by_epoch=True, is_rate=True),
)
TRAINING = (
    _KL,
    Metric("grad_norm", "Gradient norm", by_epoch=False),
    Metric("entropy", "Entropy", by_epoch=False),
    WINDOW,
    Metric("prefix_age", "Prefix age", by_epoch=False),
    Metric("seconds", "Seconds a step", by_epoch=False),
)
# The first that a run has takes the place of the window's length among the results.
OTHER_ACCURACIES = (
    Metric("dev_accuracy", "Dev accuracy", by_epoch=True, is_rate=True),
    Metric("untrained_accuracy", "Untrained families", by_epoch=True, is_rate=True),
)
