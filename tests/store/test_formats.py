"""Every released format opens whole. `scripts/workspace_fixture.py` made these workspaces."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from engine.store.workspace import SCHEMA_VERSION, Workspace

FORMATS = Path(__file__).with_name("formats")


@pytest.fixture(params=range(1, SCHEMA_VERSION + 1))
def old(request, finsd):
    shutil.unpack_archive(FORMATS / f"{request.param}.tar.xz", finsd.root)
    return finsd


def columns(database):
    sql = """SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
             WHERE t.type IN ('table', 'view') AND t.name NOT LIKE '%fts_%' AND t.name NOT LIKE 'sqlite_%'"""
    return set(database.execute(sql))


def contents(database, places):
    return {
        (table, column): database.execute(f'SELECT "{column}" FROM {table}').fetchall()
        for table, column in places
    }


def test_it_keeps_every_cell_and_gets_every_column_of_a_new_workspace(old, tmp_path):
    with closing(sqlite3.connect(old.root / "finsd.db")) as untouched:
        before = contents(untouched, columns(untouched))
    with Workspace(old.root) as opened, Workspace(tmp_path / "new") as new:
        assert contents(opened.connection, before) == before
        assert columns(opened.connection) == columns(new.connection)


def test_it_can_be_read_and_trained_on(old):
    assert {run["name"]: run["state"] for run in old.json("ls")} == {"practice": "done", "answers": "done"}
    assert "A note, with an é." in old("item", "practice", "eval-1").stdout
    assert [item["correct"] for item in old.json("items", "answers")] == [[[True]]]
    for command in ("compare", "drift", "logs"):
        assert old.json(command, "practice")
    before = old.json("show", "practice")["checkpoints"]
    old("resume", "practice", "--add-epochs", 1, "--wait")
    after = old.json("show", "practice")["checkpoints"]
    assert [each["kl"] for each in after[:2]] == [each["kl"] for each in before] and after[2]["kl"] > 0
