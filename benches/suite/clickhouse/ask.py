"""Runs the statements that set tables up, and prints each question's best time and rows."""

import json
import sys
import time
from importlib import import_module

RUNS = 5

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


setup: list[str]
questions: dict[str, list[str]]
setup, questions = json.loads(sys.argv[1])
for statement in setup:
    run(statement)

version = ".".join(run("SELECT version()").strip('"').split(".")[:2])
answers = {name: at_its_best(queries) for name, queries in questions.items()}
print(json.dumps([version, answers]))
