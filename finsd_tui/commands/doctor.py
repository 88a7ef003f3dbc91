"""`finsd doctor`."""

from collections import Counter
from typing import Annotated

import typer

from finsd_tui.commands.shared import JsonOption, SetOption, WorkspaceOption, print_blocks, print_json


def doctor(
    spec: Annotated[str | None, typer.Argument(help="A run or a study to size, as for `finsd run`.")] = None,
    overrides: SetOption = None,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Say what this machine has and what a run needs, fetching no weights. Exit 1 if it won't fit."""
    from engine.fit.box import find_vllm, read_box
    from engine.fit.doctor import assess
    from engine.spec.loading import load
    from engine.spec.needs import hosting_key, share_out
    from engine.spec.settings import SamplerSettings
    from engine.spec.study import load_study
    from engine.store.workspace import workspace_path

    box, jobs = read_box(workspace_path(workspace)), []
    if spec and (study := load_study(spec, overrides or ())):
        jobs = share_out([planned.settings for planned in study.runs], hosting_key, study.jobs)
    elif spec:
        jobs = [[load(spec, overrides or ())]]
    fits, vllm = (
        [assess(box, runs) for runs in jobs],
        find_vllm(jobs[0][0].sampler if jobs else SamplerSettings()),
    )
    if as_json:
        print_json({"box": box, "vllm": vllm, "jobs": fits})
    else:
        from finsd_tui.views.fit import box_blocks, fit_blocks

        alike = Counter(map(fits.index, fits))
        print_blocks(
            box_blocks(box, vllm)
            + [block for n, count in alike.items() for block in fit_blocks(fits[n], count)]
        )
    if any(fit.faults for fit in fits):
        raise typer.Exit(1)
