"""Drift as two tables."""

from rich.text import Text

from engine.analysis.drift import Drift
from finsd_tui.views.blocks import Block, Heading, Paragraph, table
from finsd_tui.views.numbers import percent, short
from finsd_tui.views.text import literal


def drift_blocks(drift: Drift) -> list[Block]:
    epochs = [
        (
            str(epoch.epoch or "base"),
            short(epoch.mean_tokens),
            short(epoch.hedges_per_1000_tokens),
            *map(percent, (epoch.answer_depth, epoch.style_kl_share, epoch.style_token_share)),
        )
        for epoch in drift.epochs
    ]
    fixes = [
        (
            "{:.0%} to {:.0%}".format(*rate.depth),
            str(rate.trained),
            str(rate.fixed),
            percent(rate.fixed / rate.trained if rate.trained else None),
        )
        for rate in drift.fix_rates
    ]
    chance = "unknown, without replicates"
    if drift.fixed_by_chance is not None:
        chance = f"{percent(drift.fixed_by_chance)} of the base model's held-out errors go on resampling"
    return [
        Heading("Held-out traces, and the epoch's windows"),
        *table(("epoch", "tokens", "hedges/1k", "answer first at", "KL on style", "style tokens"), epochs),
        Paragraph(literal(drift.hedges, "dim"), Text("hedges: ", "dim")),
        Heading("Trained errors that were fixed at the next attempt"),
        *table(("depth of the cut", "trained", "fixed", "rate"), fixes),
        Paragraph(Text(f"by chance: {chance}", "dim")),
    ]
