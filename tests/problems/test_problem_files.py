import csv
import datetime
import io
import json
import re
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import UserError
from engine.problems.problem import Problem
from engine.problems.problem_files import Reading, read_problems
from engine.problems.truths import Truths
from tests.support import FINANCE_REASONING, needs_finance_reasoning

CLEAN = [
    Problem("007", 'Cash; "net", of tax?\nIn dollars.', 1250),
    Problem("008", "Résultat €?", -300),
    Problem("009", "Margin?", 12.5),
    Problem("010", "Solvent?", True),
    Problem("011", "Which city?", "New York"),
]
TYPED = ["$1,250.00", "(300)", "12.5%", "TRUE", " New York "]
HEADER = [" Question ID", "PROBLEM ", "Ground Truth"]
GRID = [[problem.id, problem.question, typed] for problem, typed in zip(CLEAN, TYPED, strict=True)]
UNTIDY = [["Quarter 3, problems"], [], HEADER, *GRID[:2], ["", "", ""], *GRID[2:], []]
RECORDS = [{"id": p.id, "question": p.question, "answer": p.answer} for p in CLEAN]


@pytest.fixture
def read(tmp_path):
    def read(content, name="p.json", **reading):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_problems(str(tmp_path / name), Reading(**reading))

    return read


def delimited(grid, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(grid)
    return text.getvalue()


def workbook(formats=(), merged=(), **sheets):
    book = openpyxl.Workbook()
    for title, grid in sheets.items():
        sheet = book.create_sheet(title)
        for row in grid:
            sheet.append(row)
    for cell, form in dict(formats).items():
        sheet[cell].number_format = form
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def parquet(**columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), saved := io.BytesIO())
    return saved.getvalue()


def answers_in(read, *typed, separator=",", **reading):
    grid = [["question", "answer"], *(["q", answer] for answer in typed)]
    return [problem.answer for problem in read(delimited(grid, separator), "p.csv", **reading)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.json", json.dumps(RECORDS, indent=2)),
        ("p.json", json.dumps({"title": "Quarter 3", "data": RECORDS})),
        (
            "p.json",
            json.dumps({name: {n: row[name] for n, row in enumerate(RECORDS)} for name in RECORDS[0]}),
        ),
        ("p.json", "\n\n".join(map(json.dumps, RECORDS))),
        ("p.jsonl", "\ufeff" + "\r\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in GRID)),
        ("p.csv", delimited([HEADER, *GRID])),
        ("p.csv", delimited([HEADER, *GRID[:3], HEADER, *GRID[3:]])),
        ("P.CSV", "\ufeff" + delimited(UNTIDY).replace("\n", "\r\n")),
        ("p.csv", "sep=;\n" + delimited(UNTIDY, ";")),
        ("p.tsv", delimited(UNTIDY, "\t")),
        ("p.xlsx", workbook(Notes=[["Read me"]], Problems=UNTIDY)),
        ("p.parquet", parquet(**dict(zip(HEADER, zip(*GRID, strict=True), strict=True)))),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_a_file_as_people_save_it_gives_the_clean_problems(read, name, content):
    problems = read(content, name)
    assert problems == CLEAN
    assert [problem.key for problem in problems] == [problem.key for problem in CLEAN]


def test_a_workbooks_cells_are_read_as_they_were_typed(read):
    grid = [["id", "question", "answer"], [7, "a_x000D_\nb", 0.07], [8, "c", 0.1 + 0.2], [9, "d", 5]]
    formats = {"A2": "000", "C2": "0.0%", "C4": '0"%"'}
    assert [(p.id, p.question, p.answer) for p in read(workbook(formats, Sums=grid), "p.xlsx")] == [
        ("007", "a\nb", 7),
        ("8", "c", 0.3),
        ("9", "d", 5),
    ]


def test_a_merged_cell_belongs_to_each_of_its_rows(read):
    grid = [["Title"], ["context", "question", "answer"], ["Table", "a", 1], [None, "b", 2], [None, "c", 3]]
    problems = read(workbook(merged=["A1:C1", "A3:A4"], Sums=grid), "p.xlsx")
    assert [problem.context for problem in problems] == ["Table", "Table", ""]


def test_in_plain_tsv_a_quote_is_a_character(read):
    assert read('question\tanswer\n"Net" means?\t1\n', "p.tsv") == [Problem("1", '"Net" means?', 1)]


def test_a_boxed_answer_is_taken_from_its_solution(read):
    [problem] = read(
        [{"problem": "q", "solution": "So \\boxed{\\frac{1}{2}}."}], columns={"answer": "solution"}
    )
    assert (problem.answer, problem.solution) == ("\\frac{1}{2}", "So \\boxed{\\frac{1}{2}}.")


def test_of_two_sheets_of_problems_one_has_to_be_named(read, tmp_path):
    with pytest.raises(
        UserError, match=r"the sheets Train, Test all hold rows; name one, as in .*xlsx#Train"
    ):
        read(workbook(Train=[HEADER, *GRID[:3]], Test=[HEADER, *GRID[3:]]), "p.xlsx")
    assert read_problems(f"{tmp_path}/p.xlsx#Test", Reading()) == CLEAN[3:]


def test_a_float32_answer_keeps_its_digits(read):
    [problem] = read(parquet(question=["q"], answer=pyarrow.array([0.1], pyarrow.float32())), "p.parquet")
    assert problem.answer == 0.1


@pytest.mark.parametrize(
    ("typed", "options", "meant"),
    [
        (["1,250", "1.250", "−$4", "$ (5.50)", "1.5E+03", " $ - "], {}, [1250, 1.25, -4, -5.5, 1500, 0]),
        (["12,5 %", "1.250,50 €", "1 250", "0,125"], {"separator": ";"}, [12.5, 1250.5, 1250, 0.125]),
        (["1,250", "0.5"], {"separator": ";"}, [1250, 0.5]),
        (["1,250", "12,5"], {"decimal": "comma"}, [1.25, 12.5]),
        (["1,250", "1,2"], {"decimal": "point"}, [1250, "1,2"]),
        (["B", "yes", "12 years", "2023/24", "(1"], {}, ["B", "yes", "12 years", "2023/24", "(1"]),
    ],
)
def test_typed_answers(read, typed, options, meant):
    assert answers_in(read, *typed, **options) == meant


@pytest.mark.parametrize(
    ("typed", "separator", "message"),
    [
        (["12,5", "1,250"], ",", "row 3: its answer 1,250 could be 1250 or 1.25, since row 2 has 12,5"),
        (["1.250", "12,5"], ";", "row 2: its answer 1.250 could be 1.25 or 1250, since row 3 has 12,5"),
        (["7", "1,250"], ";", "row 3: its answer 1,250 could be 1250 or 1.25, since files with semicolons"),
        (["12.5", "1,2"], ",", "row 3: its answer 1,2 has a decimal comma, and row 2 has 12.5"),
        (["1", "#DIV/0!"], ",", "row 3: its answer is #DIV/0!"),
        (["1e999"], ",", "row 2: its answer is not a finite number"),
    ],
)
def test_an_answer_in_doubt_is_refused_with_its_row(read, typed, separator, message):
    with pytest.raises(UserError, match=re.escape(f"p.csv, {message}")):
        answers_in(read, *typed, separator=separator)


@given(cents=st.integers(-(10**12), 10**12), form=st.sampled_from(["{}", "${}", "{} €", "{}%", "USD {}"]))
def test_any_amount_reads_back_under_either_decimal_mark(cents, form):
    typed = form.format(f"{abs(cents) / 100:,.2f}")
    typed = f"({typed})" if cents < 0 else typed
    for cell in (typed, typed.translate(str.maketrans(".,", ",."))):
        assert Truths.among([(1, cell)], "auto", "likely").read(cell) == cents / 100


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.json", "[{", "is not valid JSON"),
        ("p.json", "[]", "has no rows"),
        ("p.json", "[" * 100_000, "nested too deeply"),
        ("p.json", [RECORDS[0], {"answer": 1}], "row 2: it has no question"),
        ("p.json", [RECORDS[0], 3], "row 2: it is not an object"),
        ("p.json", [{"question": "q", "answer": float("nan")}], "row 1: it has no answer"),
        ("p.json", [{"question": "q", "answer": [1]}], "row 1: its answer must be a number"),
        ("p.json", [{"question": "\ud800", "answer": 1}], "row 1: its question holds half of a character"),
        ("p.json", [{"question": "q", "answer": "word " * 50}], "row 1: its answer is over 200 characters"),
        (
            "p.json",
            [{"question": "q", "answer": 1, "choices": ["1", "2"]}],
            "set data.first_choice to 0 or 1",
        ),
        ("p.json", [{"question": "q", "answer": "(3,4)"}], "(3,4) could be one number or two"),
        ("p.csv", "question,answer\nq,1\nanswer,question\n2,r", "row 3: it is a second header"),
        (
            "p.xlsx",
            workbook(A=[["question", "answer"], ["=A1", "=1+2"]]),
            "row 2: A2 is a formula with no saved",
        ),
        (
            "p.jsonl",
            f"{json.dumps(RECORDS[0])}\n\n{json.dumps(RECORDS[0])}",
            "row 3: its id '007' is also that of row 1",
        ),
        ("p.jsonl", f"{json.dumps(RECORDS[0])}\n{{'a': 1}}", "from line 2 on"),
        ("p.csv", "", "has no rows"),
        ("p.csv", "Title\nq,a\n1,2", "row 2: there is no column question or problem or prompt among q, a"),
        ("p.csv", "question,answer,Answer\nq,1,2", "row 1: two columns are named answer"),
        ("p.csv", "question,answer\nq,$1,250", "row 2: it has a cell beyond the header's 2 columns"),
        ("p.csv", 'question,answer\nq,1\n"open,2\nr,3', "row 3: a cell opens with a quote"),
        ("p.csv", "question,answer\nq,1\n,1", "row 3: it has no question"),
        ("p.csv", "question,answer\né,1".encode("cp1252"), "line 2: it is not UTF-8"),
        (
            "p.xlsx",
            workbook(A=[["question", "answer"], ["q", datetime.date(2024, 3, 4)]]),
            "row 2: its answer must be",
        ),
        ("p.xlsx", "question,answer", "cannot be read as an xlsx workbook"),
        ("p.parquet", "question,answer", "cannot be read as Parquet"),
        ("p.pkl", "", "not a file of a kind that finsd reads"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_with_the_cause(read, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{re.escape(message)}"):
        read(content, name)


def test_a_file_past_a_limit_is_refused(read, tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(2**30 + 1)
    with pytest.raises(UserError, match="over 1 GiB"):
        read_problems(str(tmp_path / "huge.csv"), Reading())
    with pytest.raises(UserError, match="over 1,000,000 rows"):
        read(parquet(question=pyarrow.nulls(1_000_001), answer=pyarrow.nulls(1_000_001)), "p.parquet")
    with pytest.raises(UserError, match="over 1,000,000 rows"):
        read("question,answer\n" + "q,1\n" * 1_100_000, "p.csv")
    monkeypatch.setattr("engine.problems.tables.workbook.MOST_BYTES", 100_000)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 200_000)
    with pytest.raises(UserError, match="the most that finsd reads"):
        read(packed.getvalue(), "p.xlsx")


def test_any_column_can_be_named_and_a_named_one_has_to_be_there(read):
    text = "Q,answer,solution,Passage\nHow many?,about two,2,Two of them."
    [problem] = read(text, "p.csv", columns={"question": "q", "answer": "solution", "context": "passage"})
    assert problem == Problem("1", "How many?", 2, context="Two of them.")
    with pytest.raises(UserError, match="there is no column pasage among Q, answer, solution, Passage"):
        read(text, "p.csv", columns={"question": "q", "context": "pasage"})


def test_a_gsm8k_answer_gives_a_number_and_a_solution(read):
    [problem] = read([{"question": "q", "answer": "It is 900*2 = <<900*2=1800>>1800.\n#### 1,800"}])
    assert (problem.answer, problem.solution) == (1800, "It is 900*2 = 1800.")


@pytest.mark.parametrize(
    "fields",
    [
        {"options": ["Share", "Bond"], "answer": "b"},
        {"options": ["Share", "Bond"], "answer": "Bond"},
        {"choices": "['Share' 'Bond']", "answer": "1"},
        {"choices": {"text": ["Share", "Bond"], "label": ["A", "B"]}, "answerKey": "B"},
        {"options": {"A": "Share", "B": "Bond"}, "answer": "B"},
        {"A": "Share", "B": "Bond", "C": None, "answer": "B"},
    ],
)
def test_choices_are_lettered_and_follow_the_question(read, fields):
    [problem] = read([{"question": "Which?"} | fields], first_choice=0)
    assert (problem.question, problem.answer) == ("Which?\nA. Share\nB. Bond", "B")


@needs_finance_reasoning
def test_the_published_files_read_whole():
    hard, medium = (
        read_problems(f"{FINANCE_REASONING}/{name}.json", Reading()) for name in ("hard", "medium")
    )
    assert (len(hard), len(medium)) == (238, 1000)
    assert next(problem.answer for problem in hard if problem.id == "test-2060") == 365000
    assert not any(problem.context.startswith(("[]", "['", '["')) for problem in hard + medium)


@pytest.mark.parametrize(
    ("context", "meant"),
    [
        ("[]", ""),
        (None, ""),
        (["a", "b"], "a\n\nb"),
        (r"['|a|\n|1|', '|b|']", "|a|\n|1|\n\n|b|"),
        ("['x'] * print(1)", "['x'] * print(1)"),
    ],
)
def test_a_list_of_tables_becomes_its_tables_and_is_never_run(read, context, meant):
    [problem] = read([{"question": "q", "ground_truth": True, "context": context}])
    assert (problem.context, problem.answer) == (meant, True)
