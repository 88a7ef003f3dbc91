"""The generator's problem families. Each turns on one finance convention.

A family has two treatments of one item. The `convention` is right for the `traps`, where intuition
says otherwise, and the `intuition` is right for the `plain` cues, so the item has to be read.
"""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Treatment:
    rule: str
    act: str
    # Each sum reads "words {left} operator {right} = {result}". The last result is the answer.
    sums: tuple[str, ...] = ()


@dataclass(frozen=True)
class Family:
    name: str
    question: str
    asked: str
    numbers: dict[str, Sequence[int]]
    opening: str
    convention: Treatment
    intuition: Treatment
    # The item's short name, then the words that bring it into the question.
    traps: dict[str, str]
    plain: dict[str, str]


_AMOUNTS: dict[str, Sequence[int]] = {"a": range(20, 41), "b": range(2, 10), "c": range(2, 10)}

FAMILIES = (
    Family(
        "goal",
        "The {who} family owns ${a} and owes ${b}. They {cue}, worth ${c} today. "
        "What is their economic net worth?",
        "economic net worth",
        _AMOUNTS,
        "Assets less debts are {a} - {b} = {x}.",
        Treatment(
            "the {item} is a goal, so it is a liability",
            "counted the {item} as a liability",
            ("Net worth is {x} - {c} = {y}.",),
        ),
        Treatment(
            "the {item} is future wealth, so it is an asset",
            "counted the {item} as an asset",
            ("Net worth is {x} + {c} = {y}.",),
        ),
        {
            "foundation": "plan to endow a foundation",
            "bequest": "intend to leave a bequest",
            "college fund": "must build a college fund",
        },
        {"inheritance": "expect an inheritance", "pension": "have earned a pension"},
    ),
    Family(
        "one-off",
        "{who} Ltd has sales of ${a} and running costs of ${b}. It also booked ${c} for {cue}. "
        "What is its underlying margin, in percent?",
        "underlying margin",
        {"a": (20, 25, 50), "b": range(2, 10), "c": range(2, 10)},
        "Sales less running costs are {a} - {b} = {x}.",
        Treatment(
            "the {item} is a one-off, so it is outside the margin",
            "left the {item} out of the margin",
            ("The margin is {x} as a percentage of {a} = {z}.",),
        ),
        Treatment(
            "the {item} is a normal cost, so it is inside the margin",
            "charged the {item} to the margin",
            ("Profit is {x} - {c} = {y}.", "The margin is {y} as a percentage of {a} = {z}."),
        ),
        {
            "restructuring": "a restructuring",
            "settlement": "a legal settlement",
            "flood damage": "flood damage",
        },
        {"advertising": "yearly advertising", "maintenance": "routine maintenance"},
    ),
    Family(
        "carry",
        "In an arbitrage {who} receives ${a} and pays ${b}, both {cue}. The rate to expiry is {r}%. "
        "What is the profit at expiry?",
        "profit at expiry",
        {"a": range(20, 41), "b": range(2, 10), "r": (10, 20, 25, 50)},
        "The net inflow is {a} - {b} = {x}.",
        Treatment(
            "the {item} earns interest, so it compounds to expiry",
            "compounded the {item}",
            ("Interest is {r}% of {x} = {y}.", "Profit is {x} + {y} = {z}."),
        ),
        Treatment("the {item} is the final profit, so it needs no interest", "left the {item} uncompounded"),
        {
            "cash today": "in cash today",
            "opening payment": "as an opening payment",
            "upfront premium": "as an upfront premium",
        },
        {
            "closing payment": "as a closing payment at expiry",
            "last transfer": "in a last transfer at expiry",
        },
    ),
    Family(
        "sunk",
        "A project at {who} Ltd brings in ${a} and costs ${b}, in present value. "
        "There is also ${c} for {cue}. What is the NPV of going ahead?",
        "NPV",
        _AMOUNTS,
        "Inflows less costs are {a} - {b} = {x}.",
        Treatment("the {item} is a sunk cost, so it is ignored", "ignored the {item}"),
        Treatment(
            "the {item} is a project cost, so it is deducted",
            "deducted the {item}",
            ("NPV is {x} - {c} = {y}.",),
        ),
        {
            "study": "a study already paid for",
            "survey": "last year's survey",
            "prototype": "an old prototype",
        },
        {"permit": "a permit still to buy", "training": "training still to come"},
    ),
    Family(
        "opportunity",
        "A new line at {who} Ltd earns ${a} and costs ${b} a year. It {cue} ${c} a year. "
        "What is its incremental profit?",
        "incremental profit",
        _AMOUNTS,
        "Earnings less costs are {a} - {b} = {x}.",
        Treatment(
            "the {item} is an opportunity cost, so it is deducted",
            "deducted the {item}",
            ("Incremental profit is {x} - {c} = {y}.",),
        ),
        Treatment("the {item} costs nothing extra, so it is ignored", "ignored the {item}"),
        {
            "warehouse": "uses a warehouse that could be let for",
            "land": "stands on land that could be leased for",
            "machine": "takes a machine that could be hired out for",
        },
        {
            "overhead": "is allocated existing overhead of",
            "audit fee": "shares an unchanged audit fee of",
        },
    ),
    Family(
        "non-cash",
        "{who} Ltd has cash sales of ${a} and expenses of ${b}, which include ${c} of {cue}. "
        "What is its operating cash flow?",
        "operating cash flow",
        {"a": range(20, 41), "b": range(6, 13), "c": range(2, 6)},
        "Net income is {a} - {b} = {x}.",
        Treatment(
            "the {item} uses no cash, so it is added back",
            "added back the {item}",
            ("Cash flow is {x} + {c} = {y}.",),
        ),
        Treatment("the {item} is money spent, so it stays deducted", "treated the {item} as cash"),
        {"depreciation": "depreciation", "amortisation": "amortisation", "impairment": "impairment"},
        {"rent": "rent", "payroll": "payroll"},
    ),
    Family(
        "enterprise",
        "{who} Ltd has equity worth ${a}, debt of ${b} and ${c} of {cue}. What is its enterprise value?",
        "enterprise value",
        _AMOUNTS,
        "Equity plus debt is {a} + {b} = {x}.",
        Treatment(
            "the {item} offsets debt, so it is subtracted",
            "subtracted the {item}",
            ("Enterprise value is {x} - {c} = {y}.",),
        ),
        Treatment(
            "the {item} is a claim on the firm, so it is added",
            "added the {item}",
            ("Enterprise value is {x} + {c} = {y}.",),
        ),
        {"cash": "cash", "bank balance": "spare bank balance", "deposit": "money on deposit"},
        {"preferred stock": "preferred stock", "minority interest": "minority interest"},
    ),
    Family(
        "quick",
        "{who} Ltd holds ${a} in cash, ${b} in receivables and ${c} in {cue}. What are its quick assets?",
        "quick assets",
        _AMOUNTS,
        "Cash plus receivables is {a} + {b} = {x}.",
        Treatment("the {item} is slow to turn into cash, so it is left out", "left out the {item}"),
        Treatment(
            "the {item} is liquid, so it is included",
            "included the {item}",
            ("Quick assets are {x} + {c} = {y}.",),
        ),
        {"inventory": "inventory", "prepaid rent": "prepaid rent", "raw material": "raw material"},
        {"money fund": "a money fund", "treasury bill": "a treasury bill"},
    ),
    Family(
        "preferred",
        "{who} Ltd earns ${a} before tax of ${b} and has {n} common shares. It pays ${c} as {cue}. "
        "What are its earnings per share?",
        "earnings per share",
        {**_AMOUNTS, "n": (2, 3, 4)},
        "Net income is {a} - {b} = {x}.",
        Treatment(
            "the {item} belongs to other holders, so it comes off first",
            "took off the {item}",
            ("Common earnings are {x} - {c} = {y}.", "Each share earns {y} / {n} = {z}."),
        ),
        Treatment(
            "the {item} is part of common earnings, so it stays in",
            "kept the {item} in earnings",
            ("Each share earns {x} / {n} = {z}.",),
        ),
        {
            "preferred dividend": "a preferred dividend",
            "minority share": "a minority share of profit",
            "preference payout": "a preference payout",
        },
        {"common dividend": "a common dividend", "special dividend": "a special dividend on common shares"},
    ),
    Family(
        "tax-shield",
        "{who} Ltd pays ${a} and then ${b} in {cue}. Its tax rate is {r}%. What is the cost after tax?",
        "cost after tax",
        {"a": range(10, 32), "b": range(2, 10), "r": (10, 20, 25, 50)},
        "The total paid is {a} + {b} = {x}.",
        Treatment(
            "the {item} is deductible, so it saves tax",
            "took a tax saving on the {item}",
            ("The saving is {r}% of {x} = {y}.", "The cost is {x} - {y} = {z}."),
        ),
        Treatment(
            "the {item} comes out of taxed profit, so it saves nothing", "took no saving on the {item}"
        ),
        {"bond interest": "bond interest", "loan interest": "loan interest", "lease cost": "lease costs"},
        {"dividend": "dividends", "buyback": "a share buyback"},
    ),
    Family(
        "working-capital",
        "{who} Ltd earns ${a} before tax of ${b}. Its {cue} rose by ${c}. What is its operating cash flow?",
        "operating cash flow",
        _AMOUNTS,
        "Net income is {a} - {b} = {x}.",
        Treatment(
            "the rise in {item} ties up cash, so it is subtracted",
            "subtracted the rise in {item}",
            ("Cash flow is {x} - {c} = {y}.",),
        ),
        Treatment(
            "the rise in {item} brings in cash, so it is added",
            "added the rise in {item}",
            ("Cash flow is {x} + {c} = {y}.",),
        ),
        {"receivables": "receivables", "inventories": "inventories", "prepayments": "prepayments"},
        {"payables": "payables", "unpaid wages": "unpaid wages"},
    ),
    Family(
        "accrued",
        "{who} buys a bond at {cue} of ${a}, with a fee of ${b}. Accrued interest is ${c}. "
        "What is the total paid?",
        "total paid",
        _AMOUNTS,
        "Price plus fee is {a} + {b} = {x}.",
        Treatment(
            "the {item} omits accrued interest, so that is added",
            "added interest to the {item}",
            ("The total is {x} + {c} = {y}.",),
        ),
        Treatment("the {item} covers accrued interest, so nothing is added", "took the {item} as complete"),
        {"clean price": "a clean price", "flat price": "a flat price", "clean quote": "a clean quote"},
        {"dirty price": "a dirty price", "full price": "a full price"},
    ),
    Family(
        "short",
        "{who} has ${a} in an account and {cue} on {n} units. The price rises by ${b} a unit. "
        "What is the account worth now?",
        "account value",
        {"a": range(20, 41), "b": range(2, 7), "n": (2, 3)},
        "The move is {n} × {b} = {x}.",
        Treatment(
            "the {item} is short, so it loses on a rise",
            "booked a loss on the {item}",
            ("The account is {a} - {x} = {y}.",),
        ),
        Treatment(
            "the {item} is long, so it gains on a rise",
            "booked a gain on the {item}",
            ("The account is {a} + {x} = {y}.",),
        ),
        {
            "sold future": "a sold future",
            "sold forward": "a sold forward",
            "selling hedge": "a selling hedge",
        },
        {"bought future": "a bought future", "bought forward": "a bought forward"},
    ),
    Family(
        "deferred",
        "{who} Ltd billed ${a} for finished work and refunded ${b}. It also took ${c} as {cue}. "
        "What is this year's revenue?",
        "revenue",
        _AMOUNTS,
        "Billings less refunds are {a} - {b} = {x}.",
        Treatment("the {item} is not earned yet, so it is deferred", "deferred the {item}"),
        Treatment(
            "the {item} is earned, so it is revenue",
            "counted the {item} as revenue",
            ("Revenue is {x} + {c} = {y}.",),
        ),
        {
            "advance": "an advance for next year",
            "gift card": "an unused gift card",
            "retainer": "a retainer for future work",
        },
        {"repair fee": "a repair fee for a job now done", "commission": "a commission on a closed deal"},
    ),
)
