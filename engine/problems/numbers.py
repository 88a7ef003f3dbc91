"""Reads numbers as models write them, in prose, Markdown or LaTeX.

Patterns here and in `grading` repeat possessively or a bounded number of times, so time stays linear.
"""

import math
import re

SCALES = {"%": 1e-2, "percent": 1e-2, "k": 1e3, "thousand": 1e3, "million": 1e6, "billion": 1e9}
WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII | re.IGNORECASE | re.MULTILINE)


_DIGITS = r"(?:\d++(?:[.,]\d++)*+|\.\d++)"
NUMBER = pattern(
    rf"(?<![\w.])(?P<sign>[-+])?(?:(?P<digits>{_DIGITS})"
    r"(?:(?:e| ?[x×*] ?10\^)(?P<exponent>[-+]?\d++)"
    rf"| ?/ ?(?P<denominator>{_DIGITS}))?"
    # A word counts only as a whole statement, which leaves out "one of" and "twenty five".
    rf"|(?:(?<=is )|(?<=[:=] )|^)(?P<word>{'|'.join(WORDS)})(?= ?(?:[.,]|$)))"
    rf"(?: ?(?P<scale>{'|'.join(SCALES)})(?![a-z]))?"
)
_WELL_GROUPED = pattern(r"(?:\d*+|[1-9]\d{0,2}(?:,\d\d(?=,))*+(?:,\d{3})++)(?:\.\d++)?")

_SYMBOLS = str.maketrans(
    dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\uff0d", "-")
    | dict.fromkeys("\t\r\u00a0~", " ")
    | {"≈": "=", "\uff1a": ":", "\uff05": "%", "\u2044": "/"}
)
_CURRENCY = (
    r"(?:(?:\b[a-z]{1,2})?\\?\$|[€£¥₹]|\\euro|\\pounds"
    r"|\b(?:USD|EUR|GBP|JPY|CAD|AUD|CHF|CNY|INR|Rs\.?)(?= ?[-\d]))"
)
_REWRITES = [
    (pattern(source), replacement)
    for source, replacement in [
        (r"\{,\}|,\\!|(?<=\d)(?:\\[, ]|[\u2009\u202f])(?=\d{3}\b)", ","),
        (r"\\(?:approx|simeq)", "="),
        (r"\\(?:times|cdot)", "×"),
        (r"\\div", "÷"),
        (r"\\pm", "±"),
        (r"\\%", "%"),
        (r"\\[,;:! ()\[\]]|\\q?quad|[\u2009\u202f]", " "),
        (r"\\(?:text[a-z]*+|math[a-z]++|boldsymbol|boxed|displaystyle|left|right)|\*\*|__|[`\"“”]", ""),
        (r"</?(?:b|strong)>|</answer>", ""),
        (r"(?<![\w)])\*([^\s*][^*\n]{0,80}+)\*", r"\1"),  # italics, but not a product
        (rf"(?:^ ?|(?<=is )|(?<=[:=] ))(?:\({_CURRENCY}|\\\$\(|\$\()({_DIGITS})\)", r"-\1"),  # accounting
        (rf"(?<=-){_CURRENCY} |{_CURRENCY}", ""),
        (r"(-?)\\[dt]?frac\{(-?[\d.,]++)\}\{([\d.,]++)\}", r" \1\2/\3"),
        (r"[{}]", ""),
        (r" ++", " "),
        (r"^ ?(?:[-*•>]|#++) |^ ", ""),
        (r"(?:(?<=is )|(?<=[:=] ))- (?=\d)|\bnegative (?=\d)|(?<=is )minus (?=\d)", "-"),
    ]
]


def plain(text: str) -> str:
    """The text without markup and currency signs, which is the form that `NUMBER` reads."""
    text = text.translate(_SYMBOLS)
    for markup, replacement in _REWRITES:
        text = markup.sub(replacement, text)
    return text


def value_of(number: re.Match[str]) -> float:
    """The value as written, so 5% and 5 million are both 5. NaN, which equals nothing, if malformed."""
    if number["word"]:
        return WORDS.index(number["word"].lower())
    numerator = _decimal(number["digits"], number["exponent"] or "0")
    denominator = _decimal(number["denominator"] or "1")
    value = numerator / denominator if denominator else math.nan
    return -value if number["sign"] == "-" else value


def scaled_value_of(number: re.Match[str]) -> float:
    """The value with its unit applied, so 5% is 0.05."""
    return value_of(number) * SCALES.get((number["scale"] or "").lower(), 1)


def _decimal(digits: str, exponent: str = "0") -> float:
    return float(f"{digits.replace(',', '')}e{exponent}") if _WELL_GROUPED.fullmatch(digits) else math.nan
