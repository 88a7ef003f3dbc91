import csv
import json
from html.parser import HTMLParser

import pytest

from tests.support import imported


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_every_table_is_exported_whole_in_both_formats(practised, tmp_path):
    for format in ("csv", "jsonl"):
        assert len(practised.json("export", "practice", "--format", format, "--out", tmp_path)) == 6
    for table in ("checkpoints", "steps", "items", "attempts", "diagnoses", "windows"):
        lines = [json.loads(line) for line in (tmp_path / f"{table}.jsonl").read_text().splitlines()]
        rows = read_csv(tmp_path / f"{table}.csv")
        assert len(lines) == len(rows) == practised.count(table) and list(lines[0]) == list(rows[0])
    assert len(lines[0]["pieces"]) == len(lines[0]["kl"]) > 1
    assert "exists already" in practised("export", "practice", "--out", tmp_path, status=1).stderr


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("-2.5", "-2.5"),
        ('a,"b"\nc', 'a,"b"\nc'),
    ],
)
def test_text_is_never_a_formula_in_a_spreadsheet(finsd, workspace, tmp_path, text, cell):
    imported(workspace, "r", "R", output=text)
    finsd("export", "r", "--table", "attempts", "--out", tmp_path / "out")
    assert read_csv(tmp_path / "out/attempts.csv")[0]["text"] == cell


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.text += text


def test_a_report_stands_alone_with_curves_the_table_and_the_marked_items(practised_copy, tmp_path):
    changed = practised_copy.json("items", "practice", "--only", "wrong-to-right")[0]
    practised_copy("mark", "practice", changed["id"], "--note", "A clean fix.")
    practised_copy("report", "practice", "--out", tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert page.tags.count("figure") == 6 and "mark" in page.tags
    assert all(
        words in page.text for words in ("practice is better than", "A clean fix.", changed["question"])
    )
    assert not page.attributes & {"src", "href"}
    assert (
        "exists already"
        in practised_copy("report", "practice", "--out", tmp_path / "report.html", status=1).stderr
    )


def test_all_text_in_a_report_is_escaped(finsd, workspace, tmp_path):
    hostile = '"><script>{{7*7}}</script><img src=x>'
    imported(workspace, "r", ["Rw"], id=hostile, question=hostile, context=hostile, output=hostile)
    finsd("mark", "r", hostile, "--note", hostile)
    finsd("report", "r", "--out", tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert page.text.count(hostile) == 6 and not {"script", "img"} & set(page.tags)
