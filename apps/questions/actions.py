"""Saved questions, and each person's history of queries."""

from typing import Annotated

from django.db import transaction
from django.db.models import Q, QuerySet
from pydantic import Field

from apps.console import staff
from apps.console.forms import existing_apps
from apps.core.actions import Confirm, action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound, Outdated
from apps.core.surfaces import Database
from apps.publishing import reports, visibility
from apps.questions.models import MAX_TITLE_LENGTH, PastQuery, Question
from apps.tables import sql_text
from apps.tables.connections import require_sendable

MAX_QUERY_LENGTH, KEPT_QUERIES = 100_000, 50


@action("list questions", agent=False, limited=True)
def list_questions(*, by: Actor) -> list[Question]:
    """Their own, and the shared ones."""
    return [each for each in _candidates(by).defer("query") if each.is_for(by)]


@action("open a question", agent=False, limited=True)
def open_question(number: int, *, by: Actor) -> Question:
    if not (found := _candidates(by).filter(pk=number).first()) or not found.is_for(by):
        raise NotFound("There is no such question. It may be someone's own, or have been deleted.")
    text = "\n".join([found.query, *found.parameters.values()])
    visibility.require_visible_text(text, by=by, author=found.saved_by)
    return found


@action("save a question", agent=False, limited=True)
def save_question(
    title: Annotated[str, Field(min_length=1, max_length=MAX_TITLE_LENGTH)],
    query: Annotated[str, Field(min_length=1, max_length=MAX_QUERY_LENGTH)],
    options: dict[str, str],
    parameters: dict[str, str],
    is_shared: bool = False,
    number: int | None = None,
    revision: int = 0,
    *,
    by: Actor,
) -> Question:
    """With `number`, it replaces that question, if that is still at `revision`."""
    require_sendable(query)
    reports.options_from(options)
    with transaction.atomic(using=Database.CONSOLE.alias):
        question = Question(owner=staff.find(by.name))
        if number is not None:
            question = Question.objects.select_for_update().get(pk=open_question(number, by=by).pk)
            if question.revision != revision:
                raise Outdated(
                    f"{question.saved_by} has saved this meanwhile. Save yours as a new one."
                )
            if not is_shared:
                _require_owner(question, by, "make it personal")
        if is_shared or question.is_shared:
            by.require(StaffRole.MEMBER, "save a shared question")
        question.title, question.query, question.is_shared = title, query, is_shared
        question.options, question.parameters = options, parameters
        question.apps = sorted(sql_text.qualifiers(query).intersection(existing_apps()))
        question.saved_by, question.revision = by.name, question.revision + 1
        question.save()
    return question


@action("delete a question", agent=False, limited=True)
def delete_question(number: int, *, by: Actor, confirm: Confirm) -> Question:
    question = open_question(number, by=by)
    _require_owner(question, by, "delete it")
    confirm(f"Delete the question “{question}”? It cannot be restored.", question.revision)
    question.delete()
    return question


def history(by: Actor) -> QuerySet[PastQuery]:
    return PastQuery.objects.filter(person__username=by.name)


def remember(query: str, by: Actor) -> None:
    last = history(by).first()
    if len(query) <= MAX_QUERY_LENGTH and not (last and last.query == query):
        history(by).filter(query=query).delete()
        PastQuery.objects.create(person=staff.find(by.name), query=query)
        PastQuery.objects.filter(pk__in=history(by).values("pk")[KEPT_QUERIES:]).delete()


def _candidates(by: Actor) -> QuerySet[Question]:
    return Question.objects.select_related("owner").filter(
        Q(is_shared=True) | Q(owner__username=by.name)
    )


def _require_owner(question: Question, by: Actor, what: str) -> None:
    if not (by.has(StaffRole.ADMIN) or question.owner.username == by.name):
        raise NotAllowed(f"Only whoever made this question, or an admin, may {what}.")
