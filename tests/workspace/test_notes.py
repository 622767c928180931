from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.console.approvals import workflow
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import Refusal
from apps.core.locks import file_lock
from apps.documents import markdown
from apps.publishing import actions
from apps.publishing.page_requests import PUBLISH
from apps.publishing.page_source import PageSource
from apps.site import pages
from apps.store import installation
from apps.tables import queries
from apps.workspace import notes, skills
from apps.workspace.agent_service import current_state
from tests.installation import eventually
from tests.retention.conftest import add_policy, run_policy


@pytest.fixture(autouse=True)
def no_cache_to_wait_for(monkeypatch):
    monkeypatch.setattr(pages, "wait_until_visible", lambda: None)


def remember(text):
    return notes.add_memory(text, by=OPERATOR)


def test_remember_this_appends_a_list_item(workspace):
    remember("Remember this: the year starts in April")
    remember("two\r\nlines")
    expected = "# Memory\n\n- the year starts in April\n- two\n  lines\n"
    assert (workspace / ".memory.md").read_text() == expected


def test_a_hand_edit_survives_byte_for_byte(put):
    edited = "\ufeffMy notes\r\n\r\n* café, with no line end".encode()
    path = put(".memory.md", edited)
    assert notes.append_memory("more").text == "My notes\n\n* café, with no line end\n- more\n"
    assert path.read_bytes() == edited + b"\n- more\n"


NOTE_PIECES = [
    "word",
    " ",
    "\n",
    "\r\n",
    "\u2028",
    "\t",
    "- ",
    "1. ",
    "# ",
    "> ",
    "```",
    "<!--",
]


@settings(max_examples=50)
@given(st.lists(st.lists(st.sampled_from(NOTE_PIECES), max_size=6).map("".join), max_size=3))
def test_each_note_is_one_item_of_the_list_whatever_markdown_it_holds(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("notes") / "notes.md"
    written = [notes.checked(f"{text} word") for text in ("first", *texts, "last")]
    notes.append(path, "Notes", written)
    tokens = markdown.parse(path.read_text())
    assert sum((each.type, each.level) == ("list_item_open", 1) for each in tokens) == len(written)
    assert path.read_text().count("word") == "".join(written).count("word")


def test_concurrent_appends_all_arrive_whole(workspace):
    written = [f"note {number} {'x' * 200}" for number in range(40)]
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(remember, written))
    heading, _, *lines = notes.stored_memory().text.splitlines()
    assert (heading, sorted(lines)) == ("# Memory", sorted(f"- {note}" for note in written))


def test_a_noisy_memory_gets_a_suggestion_and_no_clean_up(workspace):
    suggestions = [remember(note) for note in ("A b", "a  b.", "a b", "A B")]
    assert suggestions[:3] == [None] * 3
    assert "3 of the memory's notes repeat" in suggestions[3]
    assert notes.stored_memory().text.count("\n- ") == 4


def test_a_refused_note_leaves_the_memory_alone(put, subtests):
    for before, note, why in [
        (b"- a\n", "remember this: ", "empty"),
        (b"- a\n", "x" * 4_001, "at most 4,000"),
        (b"- a\n", "the key is ghp_" + "a1" * 18, "GitHub token"),
        (b"- a\n", "caf\udce9", "not UTF-8"),
        (b"- a\n" * 8_000, "more", "memory is full"),
        ("- café\n".encode("utf-16"), "more", "Save it as UTF-8"),
    ]:
        with subtests.test(str(why)):
            path = put(".memory.md", before)
            with pytest.raises(Refusal, match=why):
                remember(note)
            assert path.read_bytes() == before


def told():
    notes.update_progress()
    return [line.partition(", ")[2] for line in notes.stored_progress().splitlines()[2:]]


def test_progress_tells_meaningful_changes_by_any_client_once(workspace, agent_sql, load):
    days = "id,day\n1,2001-01-01\n2,2999-01-01\n3,2999-01-01\n"
    first = load(days, "web.visits", name="visits.csv").change
    agent_sql.execute("ALTER TABLE web.visits ADD note text")
    queries.write_sql("UPDATE web.visits SET note = 'a secret'", by=OPERATOR)
    workflow.ask_and_approve(PUBLISH, PageSource(texts={"news.md": "# News"}), by=OPERATOR)
    actions.unpublish_page("news", by=OPERATOR, confirm=agreed)
    policy = add_policy("delete rows from web.visits older than 9 days every Sunday")
    run = run_policy(policy)
    lines = told()
    assert lines == [
        f"operator: Import visits.csv into web.visits: made web.visits (change {first})",
        f"agent: ALTER TABLE web.visits: made column web.visits.note (change {first + 1})",
        "operator: Published the page news (revision 1)",
        "operator: Unpublished the page news",
        f"operator: Cleanup policy {policy.pk}: deleted 1 row in web.visits (change {run.change})",
    ]
    assert told() == lines


def test_a_change_that_commits_late_is_told_and_a_deleted_line_stays_deleted(put, agent_sql):
    queries.write_sql("CREATE SCHEMA a", by=OPERATOR)
    with agent_sql.transaction():
        agent_sql.execute("CREATE TABLE a.slow ()")
        workflow.ask_and_approve(PUBLISH, PageSource(texts={"b.md": "# B"}), by=OPERATOR)
        assert len(told()) == 2
        put("progress.md", "# Mine\n\n")
    [line] = told()
    assert line.startswith("agent: CREATE TABLE a.slow")


def test_the_service_waits_for_another_process_that_is_catching_up(workspace):
    """Or both would find the same change untold, and tell it."""
    with ThreadPoolExecutor() as pool, file_lock(workspace):
        queries.write_sql("CREATE SCHEMA once", by=OPERATOR)
        wait([pool.submit(notes.update_progress)], timeout=0.3)
        assert "once" not in notes.stored_progress()
    assert notes.stored_progress().count("CREATE SCHEMA once") == 1


def test_staff_read_both_as_text(workspace, console):
    remember("<img src=x> ![](http://localhost/leak)")
    notes.add_progress("checked <b>totals</b>", by=AGENT)
    viewer = console("viewer")
    assert "&lt;img src=x&gt; ![](http://localhost/leak)" in viewer.get("/agent/notes/").text
    assert "agent: checked &lt;b&gt;totals" in viewer.get("/agent/notes/progress/").text


def test_activity_has_the_notes_and_downloads_of_an_agent_with_a_shell(put, console, cli):
    put("downloads/totals.csv", "1")
    script = (
        "bulkhead memory add Galicia; bulkhead download add totals.csv; bulkhead progress add ''"
    )
    cli.attempt("agent", "run", "--", "sh", "-c", script)
    events = [each for each, _ in console("admin").get("/agent/activity/").context["events"]]
    assert [(each.title, each.arguments, each.fault) for each in events] == [
        ("Note its progress", {"note": ""}, "refused"),
        ("Offer a download", {"path": "totals.csv"}, ""),
        ("Remember", {"note": "Galicia"}, ""),
    ]


def test_skills_are_shipped_found_and_recorded(put, console):
    put(
        "skills/mine/SKILL.md",
        "\ufeff---\r\nname: mine\r\ndescription: >\r\n  Do\r\n  it\r\n---\r\n",
    )
    put("skills/odd/SKILL.md", "---\ndescription: a: b\n---\n")
    put("skills/torn/SKILL.md", '---\ndescription: "\\ud83d"\n---\n')
    found = {skill.name: skill for skill in skills.installed()}
    assert found["mine"].description == "Do it"
    assert "no character of text" in found["torn"].fault
    assert "a value that has a colon in quotes" in found["odd"].fault
    assert "Not used. The front matter" in console("viewer").get("/agent/notes/skills/").text
    names = ["choose-a-database", "cleanup", "clickhouse", "mine", "publish"]
    eventually(lambda: installation.current().list("skills:") == [f"skills:{n}" for n in names])


def test_the_service_sees_a_commit_or_an_edit_as_cause_for_its_chores(put):
    def after(change):
        before = current_state()
        change()
        return current_state() != before

    eventually(lambda: not after(lambda: None))
    assert after(lambda: put(".memory.md", "- New\n"))
    assert after(lambda: installation.current().set("sessions:a", "new"))
