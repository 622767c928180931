"""Running a masked writer's DO block that changes a schema.

Such a block is how a schema file adds a constraint only once. It cannot run as the owner, who reads
everything, so its tests and its statements are run one by one, each as if it stood alone.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import Any

import psycopg
from psycopg import errors

from apps.tables import sql_text
from apps.tables.sql_text import SqlToken

Execute = Callable[[str], psycopg.Cursor[Any]]
Step = Callable[[Execute], object]

_DO = re.compile(r"do (language plpgsql )?\$( language plpgsql)?")
_DDL = {"alter", "comment", "create", "drop", "refresh"}
_SQL = _DDL | {"delete", "insert", "merge", "update"}
_BEFORE_STATEMENT = {";", "begin", "else", "loop", "then"}


class _Unsupported(Exception):
    """It has variables, loops or the like."""


def changes_a_schema(statement: str) -> bool:
    """Whether it is a DO block with DDL in it, other than for a temporary table."""
    keys = [token.key for token in sql_text.tokens(_body(statement))]
    has_ddl = any(one in _BEFORE_STATEMENT and other in _DDL for one, other in pairwise(keys))
    return has_ddl and not {"temp", "temporary"}.intersection(keys)


def parse(statement: str) -> Step | None:
    """None unless it is made of IF, BEGIN, EXCEPTION and plain statements."""
    with suppress(_Unsupported):
        parser = _Parser(_body(statement))
        step = parser.step()
        return None if parser.key else step
    return None


def _body(statement: str) -> str:
    if statement[:2].lower() != "do":
        return ""
    tokens = sql_text.tokens(statement)
    if not _DO.fullmatch(" ".join("$" if each.text[0] == "$" else each.key for each in tokens)):
        return ""
    quoted = next(each.text for each in tokens if each.text[0] == "$")
    size = quoted.find("$", 1) + 1
    return quoted[size:-size]


class _Parser:
    def __init__(self, body: str) -> None:
        self.body, self.tokens = body, sql_text.tokens(body)

    @property
    def key(self) -> str:
        return self.tokens[0].key if self.tokens else ""

    def step(self) -> Step:
        if self._skip("begin"):
            return self._block()
        if self._skip("if"):
            return self._branches()
        tokens = self._until(";")
        keys, text = [token.key for token in tokens], self._text(tokens)
        if keys == ["null"] or keys[:2] in (["raise", "notice"], ["raise", "warning"]):
            return lambda execute: None
        if keys[0] not in _SQL:
            raise _Unsupported
        return lambda execute: execute(text)

    def _steps(self) -> Step:
        steps = []
        while self.key not in ("else", "elsif", "end", "exception", "when"):
            steps.append(self.step())
        return lambda execute: [step(execute) for step in steps]

    def _branches(self) -> Step:
        test, then = self._text(self._until("then")), self._steps()
        if self._skip("elsif"):
            otherwise = self._branches()
        else:
            self._skip("else")
            otherwise = self._steps()
            if not (self._skip("end") and self._skip("if") and self._skip(";")):
                raise _Unsupported
        query = f"SELECT WHERE {test}"
        return lambda execute: (then if execute(query).rowcount else otherwise)(execute)

    def _block(self) -> Step:
        steps, handlers = self._steps(), []
        self._skip("exception")
        while self._skip("when"):
            names = [token.key for token in self._until("then") if token.key != "or"]
            handlers.append((tuple(map(_error_class, names)), self._steps()))
        if not self._skip("end"):
            raise _Unsupported
        self._skip(";")

        savepoint = f"block_{len(self.tokens)}"

        def run(execute: Execute) -> None:
            execute(f"SAVEPOINT {savepoint}")
            try:
                steps(execute)
            except psycopg.Error as error:
                handler = next((step for kinds, step in handlers if isinstance(error, kinds)), None)
                if handler is None:
                    raise
                execute(f"ROLLBACK TO {savepoint}")
                handler(execute)
            execute(f"RELEASE {savepoint}")

        return run

    def _skip(self, key: str) -> bool:
        if is_next := self.key == key:
            del self.tokens[0]
        return is_next

    def _until(self, key: str) -> list[SqlToken]:
        for at, (token, depth) in enumerate(sql_text.nested(self.tokens)):
            if at and token.key == key and not depth:
                taken, self.tokens = self.tokens[:at], self.tokens[at + 1 :]
                return taken
        raise _Unsupported

    def _text(self, tokens: list[SqlToken]) -> str:
        return self.body[tokens[0].start : tokens[-1].end]


def _error_class(name: str) -> type[psycopg.Error]:
    try:
        return psycopg.Error if name == "others" else errors.lookup(name)
    except KeyError:
        raise _Unsupported from None
