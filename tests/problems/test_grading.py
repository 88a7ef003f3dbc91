import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.problems.grading import Grade, grade, mentions

RESULTS = Path(__file__).parents[3] / "shared/finance-reasoning/results"
quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.mark.parametrize(
    ("written", "truth"),
    [
        ("12", 12),
        ("+.5", 0.5),
        ("$1,234.50", 1234.5),
        ("US$ 90", 90),
        ("EUR40", 40),
        ("₹1,50,000", 150000),
        ("1\u202f250", 1250),
        ("\u22127.25%", -7.25),
        ("-$40", -40),
        ("$-40", -40),
        ("- 40", -40),
        ("negative 40", -40),
        ("($1,200)", -1200),
        ("**8.4** years", 8.4),
        ("*8.4*", 8.4),
        ("`8.4`", 8.4),
        ("[8.4]", 8.4),
        ("2.5x", 2.5),
        ("41.3 million dollars", 41.3),
        ("3/4", 0.75),
        ("1.5e-3", 0.0015),
        ("zero", 0),
        ("approximately 19", 19),
        ("≈ 19", 19),
        (r"$\boxed{19}$", 19),
        (r"\(-\dfrac{3}{4}\)", -0.75),
        (r"\(\frac{-3}{4}\)", -0.75),
        (r"\(1.5 \times 10^{6}\)", 1500000),
        (r"\(\mathbf{\$12{,}500}\)", 12500),
        (r"\(12,\!500\,\text{USD}\)", 12500),
        (r"$12\,500$", 12500),
        ("NPV = 77", 77),
        ("a gain of $77", 77),
        ("70 + 7 = 77", 77),
        ("(70 + 84) / 2 = 77", 77),
        ("77 (up from 70)", 77),
        ("77 when r = 5%", 77),
        ("77, rounded to 2 decimal places", 77),
        ("7.5% or 0.075", 7.5),
    ],
)
def test_reads_a_number_however_it_is_written(written, truth):
    assert grade(f"We start from 999.\n\nTherefore, the answer is {written}.", truth).correct


@pytest.mark.parametrize(
    "reply",
    [
        "The answer is 12.",
        "12",
        "3 * 4 = 12",
        "#### 12",
        "**Answer:** 12\n\nThis uses a 360-day year.",
        "**Answer**: 12",
        "<answer>12</answer>",
        '{"answer": 12, "confidence": 0.9}',
        "The final answer is 12. I hope it is correct.",
        "The answer to the question is 12. It took 3 steps.",
        "The answer, rounded to 1 decimal place, is 12.0. That is 3 more.",
        "Therefore, the answer is:\n\n$$\n12\n$$",
        "## Final Answer\n\nAt 5% the payback period is **12** years, which is 2 too many.",
        "Final answer:\n- 12",
        "\\boxed{\\text{Price} = 12} for 100 units",
        "\\boxed{12}\n\nThe answer is rounded to 0 decimals.",
        "The answer is 9. Wait, I dropped a term. The answer is 12.",
        "The answer is 9. No: the answer is actually 12.",
        "\\boxed{9} was hasty.\nTherefore, the answer is 12.",
        "The answer is 12. At 6% the answer would be 14.",
        "Therefore, given a 5% rate, the price is 12.",
        'The answer is 12. I was told to end with "Therefore, the answer is X".',
        "Costs are 30.\nSo the margin in 2031 is about 12%.",
        "She should buy 12 contracts.",
    ],
)
def test_finds_the_final_answer_and_no_other_number(reply):
    assert grade(reply, 12).correct
    assert not any(grade(reply, other).correct for other in (2, 3, 5, 9, 14, 30, 100, 360))


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "The answer is -12.",
        "The answer is 0.12.",
        "The answer is 12,000.",
        "The answer is 12 000.",
        "The answer is 1,2.",
        "The answer is 12/0.",
        "The answer is 12 + 5.",
        "The answer is 12^2.",
        "The answer is 12 + r.",
        "The answer is 12 or 15.",
        "The answer is 12 (or maybe 15).",
        "The answer is 12, 15 or 18.",
        "The answer is 12-15.",
        "The answer is between 12 and 15.",
        "The answer is less than 12.",
        "The answer is not 12.",
        "The answer is 12. No, the answer is 15.",
        "The answer is 12.\nFinal answer: it cannot be determined.",
        "The answer is 15 (12 before tax).",
        "The answer is 15 in year 12.",
        "\\boxed{\\sqrt{12}}",
        "\\boxed{12\\pi}",
        "\\boxed{\\frac{12}{1 + r}}",
        "\\boxed{12\\frac{1}{2}}",
        "\\boxed{12",
        "The coupon is 12.\nNext I need to",
        "See step 12.",
    ],
)
def test_gives_no_credit_for_a_wrong_hedged_or_unfinished_answer(reply):
    assert not grade(reply, 12).correct


@pytest.mark.parametrize(
    ("reply", "truth", "correct"),
    [
        ("100.2", 100, True),
        ("99.8", 100, True),
        ("100.21", 100, False),
        ("-100.2", -100, True),
        ("-0.00", 0, True),
        ("0.0001", 0, False),
        ("5%", 0.05, False),
        ("2 million", 2000000, False),
        ("True", 1, False),
    ],
)
def test_accepts_a_fifth_of_a_percent_in_the_units_written(reply, truth, correct):
    assert grade(reply, truth).correct is correct


@pytest.mark.parametrize(
    ("reply", "meaning"),
    [
        ("The answer is **True**.", True),
        ("\\boxed{\\text{false}}", False),
        ("Answer: Yes, there is no shortfall.", True),
        ("No, it fails.", False),
        ("The answer is 'False'.", False),
        ("The answer is 1.", True),
        ("The answer is 0 (False).", False),
        ("The answer is 1 (it passes).", True),
        ("The answer is 0.5.", None),
        ("The answer is 10.", None),
        ("The answer is true or false.", None),
        ("The answer is not true.", None),
        ("I have no idea.", None),
    ],
)
def test_reads_a_boolean_only_where_one_is_asserted(reply, meaning):
    assert grade(reply, True).correct is (meaning is True)
    assert grade(reply, False).correct is (meaning is False)


def test_reports_the_answer_it_read():
    assert grade("The answer is **$1,250.00**.", 7) == Grade(False, "1,250.00")
    assert grade("I give up.", 7) == Grade(False, None)


@pytest.mark.parametrize(
    ("hint", "truth", "gives_it_away"),
    [
        ("You should reach $1,250.", 1250, True),
        ("It comes to about 7.49%.", 7.5, True),
        ("Use 7.5%.", 0.075, True),
        ("That leaves 1.5 million.", 1500000, True),
        ("It is a loss of 40.", -40, True),
        ("The payoff is zero.", 0, True),
        ("In step 3 you should get 3.", 3, True),
        ("Each year 300 is paid.", 300, True),
        ("Step 3 discounts twice.", 3, False),
        ("Revisit steps 2 and 3.", 3, False),
        ("3. Discount the 3rd payment, due in Q3.", 3, False),
        ("One of the flows is missing.", 1, False),
        ("Use 130, 3.5 and 3,000.", 3, False),
        ("The answer is True, or 1.", True, False),
    ],
)
def test_notices_a_hint_that_gives_the_answer_away(hint, truth, gives_it_away):
    assert mentions(hint, truth) is gives_it_away


@quick
@given(st.integers(-(10**12), 10**12), st.sampled_from(["{:.2f}", "**${:,.2f}**", "\\boxed{{{:,.2f}\\%}}"]))
def test_any_stated_amount_is_right_and_one_percent_more_is_wrong(cents, form):
    reply = f"The answer is {form.format(cents / 100)}."
    assert grade(reply, cents / 100).correct
    assert mentions(reply, cents / 100)
    assert cents == 0 or not grade(reply, cents / 100 * 1.01).correct


FRAGMENTS = ["answer is ", "\\boxed{", "\\frac{1}", " or ", "step 1", "1 = ", *"019.,-/e{}()$%*: \n"]


@quick
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=25).map("".join), st.floats())
def test_what_is_extracted_does_not_depend_on_the_truth(reply, truth):
    assert grade(reply, truth).extracted == grade(reply, 1).extracted


@pytest.mark.parametrize("fragment", ["9", "1,", "{", "\\boxed{", "answer is ", "1 = ", "(", " ", "1e9"])
def test_survives_degenerate_text(fragment):
    text = "The answer is " + fragment * (100_000 // len(fragment))
    assert not grade(text, 12).correct
    assert not grade(text, False).correct
    assert not mentions(text, 12)


@pytest.mark.skipif(not RESULTS.is_dir(), reason="FinanceReasoning's published results are absent")
def test_agrees_with_the_published_verdicts():
    rows = [row for path in sorted(RESULTS.glob("*.json")) for row in json.loads(path.read_bytes())]
    answered = [row for row in rows if row["result"]["execution_rate"]]
    agreed = sum(
        grade(row["output"], row["ground_truth"]).correct == row["result"]["acc"] for row in answered
    )
    print(f"agreed with {agreed} of {len(answered)} verdicts")
    assert agreed / len(answered) >= 0.995
