"""Formulas as a spreadsheet writes them, turned into the SQL of a generated column.

PostgreSQL keeps only the SQL, so the formula stays as the last line of the column's comment.
"""

import ast
import re
from collections.abc import Callable
from typing import NamedTuple

from psycopg import sql

from apps.core.errors import InvalidInput
from apps.tables import kinds
from apps.tables.catalog import Column, Table
from apps.tables.kinds import Kind
from apps.tables.reading.columns import snake_case

MAX_LENGTH, MAX_TOKENS = 2_000, 200

_TOKEN = re.compile(
    r"""\{(?P<braced>[^{}]+)\} | (?P<call>[^\W\d]\w*)(?=\s*\() | (?P<word>[^\W\d]\w*)
      | (?P<number>[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?P<percent>%)?
      | ["\u201c](?P<text>(?:[^"\u201d]|"")*)["\u201d] | '(?P<single>[^']*)'
      | (?P<symbol><>|!=|<=|>=|==|\S)""",
    re.X,
)
#: In Python, & binds as it does in a spreadsheet: after sums, and before comparisons.
_SYMBOLS = {"=": "==", "<>": "!=", ";": ","} | {
    each: each
    for each in ("+", "-", "*", "/", "&", "(", ")", ",", "<", ">", "<=", ">=", "!=", "==")
}
_COMPARISONS = {
    ast.Eq: "=",
    ast.NotEq: "<>",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_NUMBER, _TEXT, _DATE, _YES_NO = Kind.NUMBER, Kind.TEXT, Kind.DATE, Kind.YES_NO
#: By name and number of arguments: their kinds, the result's, and the SQL.
_FUNCTIONS: dict[tuple[str, int], tuple[Kind, Kind, str]] = {
    ("ABS", 1): (_NUMBER, _NUMBER, "abs({0})"),
    ("ROUND", 1): (_NUMBER, _NUMBER, "round({0})"),
    ("ROUND", 2): (_NUMBER, _NUMBER, "round({0}, {1}::integer)"),
    ("MIN", 2): (_NUMBER, _NUMBER, "least({0}, {1})"),
    ("MAX", 2): (_NUMBER, _NUMBER, "greatest({0}, {1})"),
    ("UPPER", 1): (_TEXT, _TEXT, "upper({0})"),
    ("LOWER", 1): (_TEXT, _TEXT, "lower({0})"),
    ("TRIM", 1): (_TEXT, _TEXT, "btrim({0})"),
    ("LEN", 1): (_TEXT, _NUMBER, "length(coalesce({0}, ''))::numeric"),
    ("YEAR", 1): (_DATE, _NUMBER, "extract(year from {0})"),
    ("MONTH", 1): (_DATE, _NUMBER, "extract(month from {0})"),
    ("DAY", 1): (_DATE, _NUMBER, "extract(day from {0})"),
    ("NOT", 1): (_YES_NO, _YES_NO, "({0} IS NOT TRUE)"),
}
FUNCTIONS = sorted({name for name, _ in _FUNCTIONS} | {"AND", "IF", "ISBLANK", "OR"})


class Term(NamedTuple):
    sql: str
    kind: Kind
    #: Of a number that is an amount of money.
    currency: str = ""
    #: Of a text that is written out in the formula.
    constant: str | None = None


def split(column: Column) -> tuple[str, str]:
    """The column's description, and its formula if that is known."""
    found = column.is_generated and re.fullmatch(r"(?s)(?:(.*)\n)?= ([^\n]*)", column.comment)
    return (found[1] or "", found[2]) if found else (column.comment, "")


def comment(description: str, formula: str) -> str:
    line = formula and "= " + re.sub(r"[\r\n]+", " ", formula).lstrip("= ")
    return "\n".join(filter(None, [description, line]))


def renamed(formula: str, old: str, new: str) -> str:
    def replace(token: re.Match[str]) -> str:
        name = token["braced"] or token["word"] or ""
        return f"{{{new}}}" if old in (name, snake_case(name)) else token[0]

    return _TOKEN.sub(replace, formula)


def translate(formula: str, table: Table) -> Term:
    """An empty cell counts as 0 in a sum and as nothing in a text. Dividing by 0 gives no value."""
    terms: dict[str, Term] = {}
    source = []
    for number, token in enumerate(_TOKEN.finditer(formula.removeprefix("="))):
        if number == MAX_TOKENS:
            raise _fault(f"A formula has at most {MAX_TOKENS} parts.")
        if token["symbol"] and token[0] not in _SYMBOLS:
            raise _fault(f'A formula cannot hold {token[0]}. Put text in "quotes".')
        if token["symbol"] or token["call"]:
            source.append(_SYMBOLS.get(token[0]) or f"f_{token[0].upper()}")
        else:
            terms[f"t{number}"] = _operand(token, table)
            source.append(f"t{number}")
    try:
        tree = ast.parse(" ".join(source), mode="eval")
    except SyntaxError:
        raise _fault(
            "That is no formula. Check its brackets, and write a name with spaces as {Close date}."
        ) from None
    result = _term(tree.body, terms)
    return _as_text(result) if result.kind is Kind.CHOICE else result


def _operand(token: re.Match[str], table: Table) -> Term:
    if token["number"]:
        return Term(f"({token['number']}::numeric{' * 0.01' * bool(token['percent'])})", _NUMBER)
    if not (name := token["braced"] or token["word"]):
        text = (token["text"] or "").replace('""', '"') or token["single"] or ""
        return Term(sql.quote(text), _TEXT, constant=text)
    named = {column.name: column for column in table.columns}
    if column := named.get(name) or named.get(snake_case(name)):
        return _column(table, column)
    if name.upper() in ("TRUE", "FALSE"):
        return Term(name.lower(), _YES_NO)
    raise _fault(f"There is no column {name}. Write a name with spaces as {{Close date}}.")


def _column(table: Table, column: Column) -> Term:
    own, kind = sql.Identifier(column.name).as_string(), kinds.kind_of(table, column)
    if column.is_generated:
        raise _fault(f"{column.name} is a formula itself. Write what it stands for in its place.")
    if kind in (_NUMBER, Kind.MONEY):
        return Term(f"{own}::numeric", _NUMBER, kinds.currency_of(column))
    if kind is Kind.CHOICE:
        return Term(own, kind)
    if kind not in (_TEXT, _DATE, _YES_NO):
        raise _fault(f"A formula cannot use {column.name}, which is of the kind “{kind}”.")
    return Term(f"{own}::text" if kind is _TEXT else own, kind)


def _term(node: ast.expr, terms: dict[str, Term]) -> Term:
    match node:
        case ast.Name(id=name) if name in terms:
            return terms[name]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            [number] = _all_of(_NUMBER, "A minus", _term(operand, terms))
            return number._replace(sql=f"(- {number.sql})")
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_term(left, terms), _term(right, terms))
        case ast.Compare(left=left, ops=[op], comparators=[right]):
            return _compared(_term(left, terms), _COMPARISONS[type(op)], _term(right, terms))
        case ast.Call(func=ast.Name(id=name), args=arguments) if name.startswith("f_"):
            return _call(name[2:], [_term(each, terms) for each in arguments])
    raise _fault("That is no formula. Put + - * / & or a comparison between two values.")


def _sum(sign: str) -> Callable[[Term, Term], Term]:
    def add(left: Term, right: Term) -> Term:
        if left.kind is _DATE and right.kind is _NUMBER:
            return Term(f"({left.sql} {sign} coalesce({right.sql}, 0)::integer)", _DATE)
        if (left.kind, sign, right.kind) == (_DATE, "-", _DATE):
            return Term(f"({left.sql} - {right.sql})::numeric", _NUMBER)
        _all_of(_NUMBER, f"{sign} (to join texts, use &)", left, right)
        if len(currencies := {left.currency, right.currency} - {""}) > 1:
            raise _fault(f"That would mix {' and '.join(sorted(currencies))}.")
        total = f"(coalesce({left.sql}, 0) {sign} coalesce({right.sql}, 0))"
        return Term(total, _NUMBER, left.currency or right.currency)

    return add


def _product(left: Term, right: Term) -> Term:
    _all_of(_NUMBER, "*", left, right)
    return Term(f"({left.sql} * {right.sql})", _NUMBER, left.currency or right.currency)


def _quotient(left: Term, right: Term) -> Term:
    _all_of(_NUMBER, "/", left, right)
    return Term(
        f"({left.sql} / nullif({right.sql}, 0))", _NUMBER, "" if right.currency else left.currency
    )


def _joined(left: Term, right: Term) -> Term:
    return Term(
        f"(coalesce({_as_text(left).sql}, '') || coalesce({_as_text(right).sql}, ''))", _TEXT
    )


_OPERATORS: dict[type[ast.operator], Callable[[Term, Term], Term]] = {
    ast.Add: _sum("+"),
    ast.Sub: _sum("-"),
    ast.Mult: _product,
    ast.Div: _quotient,
    ast.BitAnd: _joined,
}


def _as_text(term: Term) -> Term:
    if term.kind is Kind.CHOICE:  # Its words can change, so PostgreSQL would not store them.
        raise _fault('A formula can only compare a choice, as in stage = "Won".')
    if term.kind is _DATE:
        parts = (
            f"lpad(extract({unit} from {term.sql})::text, {size}, '0')"
            for unit, size in (("year", 4), ("month", 2), ("day", 2))
        )
        return Term("({})".format(" || '-' || ".join(parts)), _TEXT)
    templates = {_NUMBER: "trim_scale({})::text", _YES_NO: "CASE WHEN {} THEN 'Yes' ELSE 'No' END"}
    return Term(templates.get(term.kind, "{}").format(term.sql), _TEXT)


def _compared(left: Term, operator: str, right: Term) -> Term:
    pair = sorted((left, right), key=lambda term: term.constant is not None)
    if pair[1].constant == "" and operator in ("=", "<>"):
        return Term(f"({_call('ISBLANK', pair[:1]).sql} {operator} true)", _YES_NO)
    is_written_out = pair[0].kind in (Kind.CHOICE, _DATE) and pair[1].constant is not None
    if (
        pair[0].kind is _DATE
        and is_written_out
        and not re.fullmatch(r"\d{4}-\d\d-\d\d", pair[1].constant or "")
    ):
        raise _fault('Write a date with the year first, as in "2026-12-31".')
    if not is_written_out:
        _all_of(left.kind, operator, right)
    operator = "IS DISTINCT FROM" if operator == "<>" else operator
    return Term(f"coalesce({left.sql} {operator} {right.sql}, false)", _YES_NO)


def _call(name: str, arguments: list[Term]) -> Term:
    match name, arguments:
        case "IF", [test, then, *otherwise] if not otherwise[1:]:
            _all_of(_YES_NO, "IF", test)
            results = [each for each in (then, *otherwise) if each.constant != ""] or [then]
            _all_of(results[0].kind, "Both results of IF", *results)
            sides = (each.sql if each in results else "NULL" for each in (then, *otherwise))
            currency = max(each.currency for each in results)
            return Term(
                f"CASE WHEN {test.sql} THEN {' ELSE '.join(sides)} END", results[0].kind, currency
            )
        case "AND" | "OR", [_, *_]:
            tests = (f"{each.sql} IS TRUE" for each in _all_of(_YES_NO, name, *arguments))
            return Term("({})".format(f" {name} ".join(tests)), _YES_NO)
        case "ISBLANK", [value]:
            blank = "(coalesce({}, '') = '')" if value.kind is _TEXT else "({} IS NULL)"
            return Term(blank.format(value.sql), _YES_NO)
    if not (found := _FUNCTIONS.get((name, len(arguments)))):
        fault = (
            f"{name} takes another number of values" if name in FUNCTIONS else f"There is no {name}"
        )
        raise _fault(f"{fault}. A formula reads only its own row, with {', '.join(FUNCTIONS)}.")
    takes, gives, template = found
    given = _all_of(takes, name, *arguments)
    return Term(template.format(*(each.sql for each in given)), gives, given[0].currency)


def _all_of(kind: Kind, what: str, *terms: Term) -> tuple[Term, ...]:
    for term in (term for term in terms if term.kind is not kind):
        raise _fault(f"{what} needs the kind “{kind}” here, and gets “{term.kind}”.")
    return terms


def _fault(message: str) -> InvalidInput:
    return InvalidInput(message, field="formula")
