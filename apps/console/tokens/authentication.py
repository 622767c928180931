"""Finding out who acts: from a bearer token, or from a name that was stored earlier."""

from copy import copy
from datetime import timedelta
from functools import lru_cache

from django.db import connections
from django.utils import timezone

from apps.console.accounts.models import digest_of
from apps.console.models import Staff
from apps.console.oauth.models import Credential, Kind
from apps.console.tokens.models import Token
from apps.core.actors import AGENT, OPERATOR, SCHEDULER, Actor
from apps.core.errors import Refusal
from apps.core.surfaces import Database

#: A use is noted no more often than this, so that reading does not write.
USE_PRECISION = timedelta(minutes=1)
# Any write to a row gives it another transaction or another place.
_VERSION = """
    SELECT concat(xmin, ctid), (SELECT concat(xmin, ctid) FROM console_staff WHERE id = owner_id)
    FROM tokens_token WHERE digest = %s
"""


class NotAuthenticated(Refusal):
    code = "unauthenticated"


def authenticate(secret: str, *, for_mcp: bool = False) -> Token:
    """PostgreSQL is asked each time, so a token ends with the request after its revocation.

    An access token from OAuth stands for its agent, but only `for_mcp`.
    """
    token = _find(digest_of(secret))
    if token is None and (access := Credential.objects.find(secret, Kind.ACCESS)):
        if not for_mcp:
            raise NotAuthenticated("That token is only for /mcp. Make one for this in the Console.")
        token = access.consent.agent
    if token is None:
        raise NotAuthenticated("That token is not known here. It may be cut short, or out of date.")
    if token.state != "active":
        raise NotAuthenticated(f"The token {token} is {token.state}. Ask its owner for a new one.")
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > USE_PRECISION:
        Token.objects.filter(pk=token.pk).update(last_used_at=now)
    return token


def _find(digest: str) -> Token | None:
    """Loading it would take a third of a small call's time, so that waits until a row changes."""
    with connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute(_VERSION, [digest])
        version = cursor.fetchone()
    return copy(_load(digest, version)) if version else None


@lru_cache(maxsize=256)
def _load(digest: str, version: object) -> Token | None:
    return Token.objects.filter(digest=digest).first()


def actor_named(name: str, *, as_agent: bool) -> Actor:
    """With the rights that they have now, for work that is done later in their name."""
    for actor in [AGENT] if as_agent else [OPERATOR, SCHEDULER]:
        if name == actor.name:
            return actor
    if token := Token.objects.live().filter(name=name).first():
        return token.as_agent if as_agent else token.actor
    if not as_agent and (person := Staff.objects.filter(username=name, is_active=True).first()):
        return person.actor
    raise Refusal(f"{name} no longer has access, so nothing can be done in that name.")
