"""A workspace folder and one connection to its database."""

import fcntl
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from engine.errors import UserError, in_words
from engine.store.hosts import claim_for_this_host, require_no_other_host

if TYPE_CHECKING:
    from sqlite_utils import Database

SCHEMA_VERSION = 1
_BUSY_SECONDS = 120
_SEARCHED = {"problems": ["question", "context"], "generations": ["text"], "diagnoses": ["hint"]}


def workspace_path(chosen: Path | None = None) -> Path:
    return (chosen or Path(os.environ.get("FINSD_WORKSPACE") or "runs")).expanduser().resolve()


class Workspace:
    """Belongs to the thread that opened it. Without `create`, a missing workspace reads as empty."""

    def __init__(self, root: Path, create: bool = True) -> None:
        self.root = root
        self.exists = create or (root / "finsd.db").exists()
        self.is_read_only = not all(os.access(p, os.W_OK) for p in (root, root / "finsd.db") if p.exists())
        self._host_lock: int | None = None
        self._frozen_at: int | None = None
        try:
            self.connection = sqlite3.connect(self._enter(), _BUSY_SECONDS, isolation_level=None, uri=True)
            self._prepare()
        except (OSError, sqlite3.Error, UserError) as error:
            self._leave()
            raise UserError(f"cannot open the workspace {root}: {in_words(error)}") from error

    def _enter(self) -> str:
        """Returns the database's address."""
        path = self.root / "finsd.db"
        if not path.exists() or not path.stat().st_size:
            self._require_no_runs()
        if not self.exists:
            return ":memory:"
        if self.is_read_only:
            if not path.exists():
                raise UserError("it is read-only")
            require_no_other_host(self.root)
            # With no log, nobody has it open, and SQLite would want to make one.
            has_log = path.with_name("finsd.db-wal").exists()
            self._frozen_at = None if has_log else path.stat().st_mtime_ns
            return f"{path.absolute().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
        (self.root / ".jobs").mkdir(parents=True, exist_ok=True)
        self._host_lock = claim_for_this_host(self.root)
        return path.absolute().as_uri()

    @property
    def is_outdated(self) -> bool:
        """Opened read-only while nobody wrote, and now somebody does. Only a new connection sees that."""
        path = self.root / "finsd.db"
        return self._frozen_at is not None and (
            path.stat().st_mtime_ns != self._frozen_at or path.with_name("finsd.db-wal").exists()
        )

    def _require_no_runs(self) -> None:
        """A new database would number its runs from 1, and write over the adapters of the old ones."""
        for log in self.root.glob("[0-9][0-9][0-9]*-*/log.txt"):
            raise UserError(
                f"finsd.db is missing or empty, though {log.parent.name} is a run's folder; "
                "restore finsd.db from a copy, or choose another --workspace"
            )

    @cached_property
    def db(self) -> "Database":
        """Loaded on first use: sqlite-utils imports NumPy, which takes longer than most commands do."""
        from sqlite_utils import Database

        return Database(self.connection, execute_plugins=False)

    def _prepare(self) -> None:
        version = self.value("PRAGMA user_version")
        if version > SCHEMA_VERSION:
            raise UserError(
                f"it has format {version} and this finsd reads up to {SCHEMA_VERSION}; upgrade finsd"
            )
        if not self.exists:
            self.connection.executescript(_schema())
        elif version == 0:
            self._create()
        self.connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL;")

    def _create(self) -> None:
        # Switching to WAL ignores the busy timeout, so simultaneous first launches take turns.
        with (self.root / ".jobs" / "setup.lock").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            if self.value("PRAGMA user_version") == 0:
                self.db.enable_wal()
                with self.writing():
                    self.db.executescript(f"{_schema()} PRAGMA user_version = {SCHEMA_VERSION};")
                    for table, columns in _SEARCHED.items():
                        self.db.table(table).enable_fts(columns, create_triggers=True)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Takes the write lock first: a transaction that began by reading cannot wait for it."""
        if self.is_read_only:
            raise UserError(f"the workspace {self.root} is read-only; copy it, or choose another --workspace")
        if self.connection.in_transaction:
            yield
            return
        with self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            yield

    def rows(self, sql: str, *parameters: Any) -> list[dict[str, Any]]:
        cursor = self.connection.execute(sql, parameters)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def value(self, sql: str, *parameters: Any) -> Any:
        row = self.connection.execute(sql, parameters).fetchone()
        return row[0] if row else None

    def insert(self, table: str, row: Mapping[str, Any], on_conflict: str = "ABORT") -> int:
        sql = f"INSERT OR {on_conflict} INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self.connection.execute(sql, _cells(row.values())).lastrowid or 0

    def update(self, table: str, where: Mapping[str, Any], **values: Any) -> None:
        assignments, conditions = (
            ", ".join(f"{c} = ?" for c in values),
            " AND ".join(f"{c} = ?" for c in where),
        )
        cells = _cells([*values.values(), *where.values()])
        self.connection.execute(f"UPDATE {table} SET {assignments} WHERE {conditions}", cells)

    def job_lock(self, job_id: int) -> Path:
        return self.root / ".jobs" / f"{job_id}.lock"

    def served_adapters(self, job_id: int) -> Path:
        """Where a job puts the adapters that vLLM is to load."""
        return self.job_lock(job_id).with_suffix(".adapters")

    def close(self) -> None:
        self.connection.close()
        self._leave()

    def _leave(self) -> None:
        if self._host_lock is not None:
            os.close(self._host_lock)
            self._host_lock = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _schema() -> str:
    return Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")


def _cells(values: Iterable[Any]) -> list[Any]:
    return [
        json.dumps(value, separators=(",", ":"), ensure_ascii=False)
        if isinstance(value, list | tuple | dict)
        else value
        for value in values
    ]
