import json
import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from engine.store.run_log import append_log
from engine.store.runs import log_path
from finsd_tui.views.text import literal
from tests.support import SMALL, train

HOSTILE = "[/bold] 5*3*2 <think> \x1b]0;x\x07 [@click=app.quit]x[i]"
SHOWN = "[/bold] 5*3*2 <think> ␛]0;x␇ [@click=app.quit]x[i]"


@given(st.text(st.characters()))
def test_no_control_character_gets_through_and_offsets_hold(text):
    shown = literal(text).plain
    assert len(shown) == len(text)
    assert all(
        character == "\n" or unicodedata.category(character) not in ("Cc", "Cs") for character in shown
    )
    assert all(after == before for before, after in zip(text, shown, strict=True) if before.isprintable())


async def test_hostile_text_is_shown_as_text_on_every_screen_and_by_every_command(
    finsd, workspace, tmp_path, open_app
):
    path = tmp_path / "problems.json"
    path.write_text(json.dumps([{"question_id": "[/b]\x1b", "question": HOSTILE, "ground_truth": 1}]))
    run = train(finsd.root, "r", *SMALL, "epochs=0", f"data.eval={path}", f"hint.placebo={HOSTILE}")
    workspace.update("runs", {"id": run.id}, state="failed", cause=HOSTILE)
    workspace.update("generations", {"adapter": "base"}, text=HOSTILE)
    append_log(log_path(workspace, run), HOSTILE)

    for command in (["ls"], ["show", "r"], ["logs", "r"], ["items", "r"]):
        assert SHOWN in finsd(*command).stdout
        assert "\x1b" not in finsd(*command).stdout + finsd(*command, "--json").stdout
    assert "\x1b" not in finsd("run", "practice", "--set", f"{HOSTILE}=1", status=1).stderr
    async with open_app(finsd, (160, 48)) as user:
        for keys, shown in (
            (["1"], SHOWN),
            (["2"], SHOWN),
            (["enter"], SHOWN),
            (["4"], SHOWN),
            (["1", "c"], "[/bold] 5*3*2"),
        ):
            await user.press(*keys)
            await user.sees(shown, seconds=5)
            assert "\x1b" not in user.screen
