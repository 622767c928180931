"""`Idempotency-Key`: a call that is sent again gets its first answer, and changes nothing more.

A change commits on a connection of its own, so its number is noted just before. If the process then
dies, the repeat looks for that change. The answer is stored under the token, which only the client
has.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from http import HTTPStatus
from typing import Any, Literal

from django.http import HttpResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from ninja.decorators import decorate_view
from ninja.operation import Operation
from ninja.utils import contribute_operation_callback

from apps.api import calls
from apps.api.bodies import Output, json_response
from apps.api.calls import ApiRequest, View
from apps.api.models import KEPT_FOR, IdempotentCall
from apps.console.sealing import seal, unseal
from apps.core.errors import InvalidInput, Refusal
from apps.core.locks import try_lock
from apps.tables import connections

HEADER, KEY = "Idempotency-Key", r"[!-~]([ -~]{0,253}[!-~])?"
#: How long a repeat waits for its original.
WAIT_SECONDS = 10
#: A longer answer is not kept.
MAX_ANSWER_BYTES = 5_000_000
_IS_WRITING = "SELECT 1 FROM pg_locks WHERE pid = %s AND locktype = 'transactionid'"
_IS_COMMITTED = "SELECT 1 FROM bulkhead.change WHERE id = %s"

Run = Callable[..., HttpResponse]


class AlreadyDone(Output):
    """For a repeat whose change was made, but whose first answer was lost in a crash."""

    change: int
    already_done: Literal[True] = True


def idempotent(view: View) -> View:
    """For a route that makes one change of app tables. It goes under the router's decorator."""
    return _taking_key(view, notes_change=True)


def repeatable(view: View) -> View:
    """For a route whose work comes to the same if a crash makes it run twice."""
    return _taking_key(view, notes_change=False)


def _taking_key(view: View, *, notes_change: bool) -> View:
    def document(operation: Operation) -> None:
        header = {
            "in": "header",
            "name": HEADER,
            "schema": {"type": "string", "pattern": f"^{KEY}$"},
            "description": "Any new text, such as a UUID. For a day, the same call with the same "
            "key gets the first answer and is not done again.",
        }
        extra = operation.openapi_extra = dict(operation.openapi_extra or {})
        extra["parameters"] = [*extra.get("parameters", ()), header]
        extra["x-makes-change"] = notes_change

    contribute_operation_callback(view, document)
    return decorate_view(lambda run: partial(_once, run, notes_change))(view)


def _once(run: Run, notes_change: bool, request: ApiRequest, /, **path: Any) -> HttpResponse:
    if (key := request.headers.get(HEADER)) is None:
        return run(request, **path)
    calls.admit(request)
    if not re.fullmatch(KEY, key):
        raise InvalidInput(f"{HEADER} takes 1 to 255 characters of ASCII.", field=HEADER)
    secret = f"{calls.bearer_token(request)} {key}"
    name, fingerprint = _keyed(secret, "key"), _keyed(secret, _contents(request))
    with try_lock(f"api:{name}", seconds=WAIT_SECONDS) as is_ours:
        if not is_ours:
            raise _in_progress()
        earlier = IdempotentCall.objects.filter(pk=name, at__gt=timezone.now() - KEPT_FOR).first()
        if earlier and (answer := _answer_to(earlier, request, secret)):
            if earlier.fingerprint != fingerprint:
                reused = f"That {HEADER} was used for another call. Give each call its own."
                raise Refusal(reused, code="idempotency_key_reused", field=HEADER)
            answer["Idempotent-Replayed"] = "true"
            return answer
        call = IdempotentCall(name, fingerprint)
        with connections.inspecting(partial(_note, call)) if notes_change else nullcontext():
            response = run(request, **path)
        # A read or a dry run can be done again, under the labels that hold by then.
        has_acted = call.change or not notes_change or response.status_code != HTTPStatus.OK
        if has_acted and len(response.content) <= MAX_ANSWER_BYTES:
            kept = (_rights(request), response.status_code, response.content)
            call.sealed_answer = seal(kept, secret)
            call.save()
        return response


def _note(call: IdempotentCall, change: connections.OpenChange) -> None:
    if call.change is None:  # Any other follows from the first.
        call.change, call.backend_pid = change.id, change.connection.info.backend_pid
        call.save()


def _answer_to(call: IdempotentCall, request: ApiRequest, secret: str) -> HttpResponse | None:
    """None if it has come to nothing, and so may run again."""
    if kept := unseal(call.sealed_answer, secret, KEPT_FOR):
        rights, status, content = kept
        if rights == _rights(request):
            return HttpResponse(content, "application/json; charset=utf-8", status=status)
    if call.change is None:
        return None
    # A dead process's COMMIT may still be on its way, so this is asked first.
    is_open = not call.sealed_answer and connections.platform_rows(_IS_WRITING, call.backend_pid)
    with connections.reading() as connection:
        if connection.execute(_IS_COMMITTED, [call.change]).fetchall():
            return json_response(AlreadyDone(change=call.change))
    if is_open:
        raise _in_progress()
    return None


def _rights(request: ApiRequest) -> str:
    """What may be seen in an answer depends on these."""
    by = request.actor
    return repr([by.rank, by.clearance, by.apps and sorted(by.apps)])


def _contents(request: ApiRequest) -> str:
    """A form's boundary differs each time, so its fields stand for it."""
    parts: list[object] = [request.method, request.get_full_path()]
    if request.content_type != "multipart/form-data":
        return repr([*parts, hashlib.sha256(request.body).hexdigest()])
    for field, file in ((field, file) for field, sent in request.FILES.lists() for file in sent):
        content = hashlib.sha256()
        for chunk in file.chunks():
            content.update(chunk)
        file.seek(0)
        parts.append((field, file.name, content.hexdigest()))
    return repr([*parts, sorted(request.POST.lists())])


def _keyed(secret: str, text: str) -> str:
    """Not with `SECRET_KEY`, so that keys still hold in a restored installation."""
    return salted_hmac("idempotency", text, secret, algorithm="sha256").hexdigest()


def _in_progress() -> Refusal:
    again = f"The first call with that {HEADER} is still under way. Send this again in a moment."
    return Refusal(again, code="in_progress", field=HEADER)
