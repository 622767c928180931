import pytest

from apps.console.models import Staff
from apps.console.tokens.actions import create_token, revoke_token
from apps.core.actions import agreed
from apps.core.actors import OPERATOR


def revoke(name):
    revoke_token(name, by=OPERATOR, confirm=agreed)


@pytest.fixture
def named(db):
    """`named("bot")` is the actor of a new agent of Ana's, who is a member."""
    Staff.objects.create(username="ana", role="member")

    def make(name, agent=True, owner="ana", **rights):
        return create_token(name, agent, owner=owner, **rights, by=OPERATOR).token.actor

    return make
