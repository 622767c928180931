import pytest

from apps.console import staff
from apps.core.actions import agreed
from apps.core.actors import OPERATOR, StaffRole
from apps.core.errors import NotAllowed, NotFound, Outdated, Refusal
from apps.tables import trash
from apps.tables.saved_views import actions
from apps.tables.saved_views.actions import Layout
from tests.grid.conftest import DEALS
from tests.tables.labelling import decide
from tests.tables.shop import undo


@pytest.fixture
def people(crm):
    roles = {"ana": StaffRole.MEMBER, "bo": StaffRole.MEMBER, "vic": StaffRole.VIEWER}
    return [staff.add_staff(name, role, None, by=OPERATOR).actor for name, role in roles.items()]


def saved(by, query="", shared=True, **more):
    return actions.save_view(DEALS, "Mine", query, Layout(hidden=["due"]), shared, **more, by=by)


def test_a_personal_view_is_its_owners_alone(people):
    ana, _, vic = people
    own = saved(vic, shared=False)
    assert [each.view for each in actions.list_views(by=vic)] == [own]
    assert actions.list_views(by=ana) == actions.list_views(by=OPERATOR) == []
    with pytest.raises(NotFound):
        actions.open_view(own.pk, by=ana)
    with pytest.raises(NotAllowed):
        saved(vic)


def test_a_shared_view_is_changed_by_members_but_never_unseen(people):
    ana, bo, vic = people
    number = saved(ana).pk
    saved(bo, "sort=title", number=number, revision=1)
    with pytest.raises(Outdated):
        saved(ana, number=number, revision=1)
    for by in (bo, vic):
        with pytest.raises(NotAllowed):
            saved(by, shared=False, number=number, revision=2)
        with pytest.raises(NotAllowed):
            actions.delete_view(number, by=by, confirm=agreed)


def test_a_view_follows_renaming_and_the_trash(people, run, console):
    ana, *_ = people
    number = saved(ana, "q=secret&is:stage=Won&or:empty:amount=yes&sort=-amount").pk
    run("""
        ALTER TABLE crm.deals RENAME amount TO "net, total";
        ALTER TABLE crm.deals RENAME due TO day;
        ALTER TABLE crm.deals RENAME TO jobs
    """)
    exported = console("viewer").get(f"/views/{number}/export/").getvalue().decode("utf-8-sig")
    assert exported.splitlines() == [
        'id,title,firm_id,stage,"net, total",signed',
        "1,Roof,García Tiles,Won,1200.5,true",
        "3,Door,Zebra,Won,-20,",
        "4,Wall,,Offer,,",
    ]
    dropped = trash.drop_table(actions.open_view(number, by=ana).table, by=OPERATOR)
    assert actions.list_views(by=ana) == []
    undo(dropped.change)
    assert len(actions.list_views(by=ana)) == 1


def test_a_filter_on_a_dropped_column_is_told_of_and_never_passed_over(people, run, console):
    number = saved(people[0], "is:stage=Won").pk
    run("ALTER TABLE crm.deals DROP stage")
    start = console("member").get(f"/views/{number}/").context["start"]
    assert (start["rows"], "has no column stage" in start["problem"]) == ([], True)
    with pytest.raises(Refusal, match="has no column stage"):
        saved(people[0], "is:stage=Won")


@pytest.mark.parametrize(
    ("query", "column"),
    [("is:title=Roof", "crm.deals.title"), ("contains:firm_id=Zebra", "crm.firms.name")],
)
def test_a_filters_value_is_withheld_from_whom_its_column_is_masked(people, query, column):
    ana, bo, vic = people
    number = saved(ana, query).pk
    decide(column, "confidential")
    assert actions.open_view(number, by=bo).query
    with pytest.raises(NotAllowed, match="may be masked for you"):
        actions.open_view(number, by=vic)
