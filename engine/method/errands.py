"""Work on a run's checkpoints after they were made."""

import json
import math

from engine.errors import UserError
from engine.method.checkpoints import load_checkpoint
from engine.method.context import RunContext, Stage
from engine.method.cut import tokens_before
from engine.method.evaluate import answer_replicates
from engine.models.speaker import Speaker

_LEAD_IN_CHARACTERS = 120


def evaluate_more(run: RunContext, split: str, plan: list[tuple[int, int, int]]) -> Stage[None]:
    """`plan` has, for each checkpoint, the range of replicates that it is to have."""
    digests, made = _digests(run), {epoch: run.recorder.answered(epoch) for epoch, *_ in plan}
    run.progress.expect(
        sum(
            (item.id, n) not in made[epoch]
            for epoch, *span in plan
            for n in range(*span)
            for item in run.items[split]
        )
    )
    for epoch, first, end in plan:
        load_checkpoint(run, epoch, digests[epoch])
        yield from answer_replicates(run, run.items[split], range(first, end))
        run.recorder.score(epoch)
        run.recorder.log(f"epoch {epoch}: {split} has {end} replicates")


def probe(run: RunContext, attempt_id: int, offset: int, continuations: list[str]) -> Stage[None]:
    """Each continuation's probability after the trace's own tokens, at every checkpoint."""
    workspace, chat, digests = run.recorder.workspace, run.base.chat, _digests(run)
    sql = """SELECT item_id, prompt_ids, token_ids, text FROM attempts
             JOIN generations ON generations.id = generation_id WHERE attempts.id = ?"""
    if not (found := workspace.rows(sql, attempt_id)):
        raise UserError("the attempt is gone, since its epoch was redone; probe again")
    [trace] = found
    tokens = tuple(json.loads(trace["token_ids"]))
    pieces = chat.pieces(tokens)
    count = tokens_before(pieces, offset)
    context = tuple(json.loads(trace["prompt_ids"])) + tokens[:count]
    # Where the point falls inside a token, that token's start is scored with each continuation.
    partial = trace["text"][sum(map(len, pieces[:count])) : offset]
    endings = [chat.encode(partial + text) for text in continuations]
    if len(context) + max(map(len, endings)) > run.base.context:
        raise UserError("the trace and a continuation together do not fit the context")
    probabilities = {}
    for epoch, digest in digests.items():
        run.progress.begin(epoch, "probing", len(endings))
        load_checkpoint(run, epoch, digest)
        speaker = Speaker(run.base, run.student.policy)
        probabilities[epoch] = [
            math.exp(sum(speaker.log_probabilities(context, ending))) for ending in endings
        ]
        # Asks for nothing, and lets the job see a stop.
        yield []
    lead_in = trace["text"][:offset][-_LEAD_IN_CHARACTERS:]
    row = {"lead_in": lead_in, "continuations": continuations, "probabilities": probabilities}
    workspace.insert(
        "probes", {"errand_id": run.recorder.run.id, "item_id": trace["item_id"]} | row, "REPLACE"
    )


def _digests(run: RunContext) -> dict[int, str]:
    sql = "SELECT epoch, adapter FROM checkpoints WHERE run_id = ? ORDER BY epoch"
    return dict(run.recorder.workspace.connection.execute(sql, [run.recorder.run.subject_id]))
