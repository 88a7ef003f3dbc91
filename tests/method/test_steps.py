import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.method import critique
from engine.method.cut import tokens_before
from engine.problems.steps import split_steps, without_own_number

LONG = "We take the 2.5% rate, i.e. the one quoted by the U.S. desk, and apply it to the whole of the balance"
TRACES = st.text(st.sampled_from([*"ab. :\n\n#*1é€漢。🙂", "\r"]), max_size=300)


def steps_of(text):
    return [text[start:end] for start, end in split_steps(text, 0, len(text))]


@pytest.mark.parametrize(
    "steps",
    [
        ["One. Two.", "Three."],
        ["Step 1: Find the cost.\nCost = 4 + 5\nCost = 9", "2. Halve it.\n9 / 2 = 4.5", "The answer is 4.5."],
        ["### Step 1\nAdd them.", "**Then**\nHalve it."],
        ["The value is:\n\\[\nx = 1\n\\]", "So it holds."],
        ["The profit is:\n$$\n500 - 300\n= 200\n$$", "Subtract it.", "```python\nx = 1\ny = 2\n```", "Done."],
    ],
)
def test_a_line_is_a_step_with_whatever_leads_into_it(steps):
    assert steps_of("\n\n".join(steps)) == steps


def test_a_models_own_numbers_part_its_steps_and_are_not_shown_to_the_critic():
    steps = steps_of("**Step 1:** Add.\n4 + 5 = 9\nStep 2: Halve.\n3. Stop at 4.5.\n\n4.5 is it.")
    assert list(map(without_own_number, steps)) == ["Add.\n4 + 5 = 9", "Halve.", "Stop at 4.5.", "4.5 is it."]
    assert len(steps_of("Step 1: Go on." + "\nAnd on." * 100)) > 1


def test_a_long_line_is_split_into_sentences():
    assert steps_of(f"1. {LONG}. But is it? {LONG}.") == [f"1. {LONG}.", "But is it?", f"{LONG}."]


@given(TRACES)
def test_steps_are_in_order_and_lose_only_white_space(text):
    assert "".join("".join(steps_of(text)).split()) == "".join(text.split())


@given(text=TRACES)
def test_a_cut_is_the_longest_whole_prefix_before_its_step(practice, text):
    chat = practice.chat
    tokens = chat.encode(text)
    for start, _ in split_steps(text, 0, len(text)):
        count = tokens_before(chat.pieces(tokens), start)
        assert text[:start].startswith(chat.decode(tokens[:count]))
        assert not text[:start].startswith(chat.decode(tokens[: count + 1]))


@given(st.sampled_from(critique.openings(15)), st.text())
def test_whatever_follows_an_opening_parses(opening, rest):
    found = critique.parse(opening + rest, 15)
    assert critique.opening(found.step, found.error_type) == opening
    assert "\n" not in found.hint
