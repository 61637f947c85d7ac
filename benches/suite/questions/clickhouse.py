"""Loads a folder of RowBinary files, and prints each question's best time and rows."""

import json
import sys
import time
from importlib import import_module
from pathlib import Path

COLUMNS = "part UInt16, i UInt16, users AggregateFunction(groupBitmap, UInt32)"
RUNS = 5

# Each question has the ways of asking it that were worth trying. The fastest counts.
QUESTIONS: dict[str, list[str]] = {
    "month": [
        """SELECT 59, 0, sum(bitmapAndCardinality(bitmapAnd(ios.users, paid.users), seen))
        FROM (SELECT part, groupBitmapOrState(users) AS seen FROM active WHERE i >= 30 GROUP BY part) AS a
        JOIN ios ON a.part = ios.part JOIN paid ON a.part = paid.part""",
        """SELECT 59, 0, sum(n) FROM (SELECT groupBitmapAnd(users) AS n FROM (
            SELECT part, groupBitmapOrState(users) AS users FROM active WHERE i >= 30 GROUP BY part
            UNION ALL SELECT part, users FROM ios UNION ALL SELECT part, users FROM paid) GROUP BY part)""",
    ],
    "retention": [
        """SELECT first, n, sum(bitmapAndCardinality(members, later.users))
        FROM (SELECT a.part AS part, a.i AS first, bitmapAnd(a.users, c.users) AS members
              FROM active AS a JOIN (SELECT * FROM country WHERE i = 0) AS c ON a.part = c.part
              WHERE a.i < 30) AS cohorts
        ARRAY JOIN range(1, 31) AS n
        JOIN active AS later ON later.part = cohorts.part AND later.i = toUInt16(first + n) GROUP BY ALL""",
        """WITH within AS (SELECT a.part AS part, a.i AS i, bitmapAnd(a.users, c.users) AS users
              FROM active AS a JOIN (SELECT * FROM country WHERE i = 0) AS c ON a.part = c.part)
        SELECT cohorts.i, n, sum(bitmapAndCardinality(cohorts.users, later.users))
        FROM (SELECT * FROM within WHERE i < 30) AS cohorts ARRAY JOIN range(1, 31) AS n
        JOIN within AS later ON later.part = cohorts.part AND later.i = toUInt16(cohorts.i + n) GROUP BY ALL""",
    ],
    "countries": [
        """SELECT a.i, c.i, sum(bitmapAndCardinality(a.users, c.users))
        FROM active AS a JOIN country AS c ON a.part = c.part WHERE a.i >= 30 GROUP BY ALL""",
        """SELECT a.i, c.i, sum(bitmapAndCardinality(c.users, a.users))
        FROM country AS c JOIN (SELECT * FROM active WHERE i >= 30) AS a ON a.part = c.part GROUP BY ALL""",
    ],
}

Rows = list[list[int]]
session = import_module("chdb.session").Session()


def run(sql: str) -> str:
    return str(session.query(sql, "CSV").bytes().decode())


def timed(sql: str) -> tuple[float, Rows]:
    start = time.perf_counter()
    printed = run(sql)
    seconds = time.perf_counter() - start
    return seconds, [
        [int(cell) for cell in line.split(",")] for line in printed.splitlines()
    ]


def at_its_best(queries: list[str]) -> tuple[float, Rows]:
    fastest = min(queries, key=lambda sql: timed(sql)[0])
    return min(timed(fastest) for _ in range(RUNS))


for path in sorted(Path(sys.argv[1]).iterdir()):
    run(f"CREATE TABLE IF NOT EXISTS {path.stem} ({COLUMNS}) ENGINE = Memory")
    run(
        f"INSERT INTO {path.stem} SELECT * FROM file('{path}', 'RowBinary', '{COLUMNS}')"
    )

version = ".".join(run("SELECT version()").strip('"').split(".")[:2])
answers = {name: at_its_best(queries) for name, queries in QUESTIONS.items()}
print(json.dumps([version, answers]))
