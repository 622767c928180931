import pytest
from pydantic import BaseModel

from apps.console.approvals import kinds
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal

ADMIN, MEMBER = Actor("ana", StaffRole.ADMIN), Actor("max", StaffRole.MEMBER)


class Colour(BaseModel):
    wall: str = "north"
    colour: str


class Painting(kinds.RequestKind):
    """The smallest kind that uses all of the inbox."""

    name, noun = "paint", "Paint"
    source_model = details_model = Colour
    template = "console/pager.html"

    def __init__(self):
        self.painted, self.wet = [], False

    def prepare(self, source):
        if source.colour == "tartan":
            raise Refusal("There is no tartan paint.")
        if source.colour == "bug":
            raise KeyError("a customer's secret")
        return kinds.Proposal(
            f"Paint it {source.colour}",
            f"wall:{source.wall}",
            source,
            findings=["Pink is loud."] if source.colour == "pink" else [],
            obstacle="The wall is wet." if self.wet else "",
        )

    def apply(self, details, request, *, by):
        if details.colour == "gold":
            raise Refusal("The gold ran out.")
        self.painted.append(details.colour)
        return f"It is {details.colour}."

    def describe(self, details):
        return details.colour


@pytest.fixture
def painting(db, monkeypatch):
    kind = Painting()
    monkeypatch.setattr(kinds, "REQUEST_KINDS", [*kinds.REQUEST_KINDS, kind])
    return kind


@pytest.fixture
def agent_asks(agent_sql):
    """Insert a request as the agent's own role, as `psql` could."""

    def insert(kind, source):
        agent_sql.execute("SET ROLE NONE")
        query = "INSERT INTO public.approvals_request (kind, source) VALUES (%s, %s) RETURNING id"
        return agent_sql.execute(query, [kind, source]).fetchone()[0]

    return insert
