"""What the agent finds when it starts: its folders, the manual, the rules, skills and memory.

A shell has it all in AGENTS.md. An MCP client may cut a server's instructions or show none, so
there it comes with the tools' results, in parts that no client cuts.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from datetime import timedelta

import psycopg
from django.conf import settings
from django.db import Error, connections
from django.template.loader import render_to_string
from django.utils.crypto import salted_hmac

from apps.core.actions import action
from apps.core.actors import AGENT, Actor, StaffRole
from apps.core.errors import Refusal
from apps.store import installation
from apps.store.namespaces import Namespace
from apps.store.records import Record, now
from apps.workspace import files, news, notes, skills

FOLDERS = ("apps", "drafts", "jobs", "scratch", "skills", "uploads")

NAME = "AGENTS.md"
#: How many seconds the masking of the memory may hold up another tool's result.
PATIENCE = 6
#: In bytes. pi cuts the middle out of a longer result, and keeps about 10 KB at either end.
MAX_RESULT, MIN_PART = 19_000, 9_000
#: Some clients list the tools as soon as they have their first result. That is no new chat.
JUST_NOW = timedelta(seconds=2)


class Briefed(Record):
    """How much of its briefing a conversation has had. A new note only lengthens a briefing."""

    conversation: str
    #: A hash of its rights and the stored memory then, or nothing while parts are still to come.
    memory: str = ""
    #: How many characters it has had, and their hash.
    length: int = 0
    text: str = ""

    @property
    def key(self) -> str:
        return f"{Namespace.SESSIONS}{self.conversation}:briefed"


def prepare_workspace() -> None:
    """Put back what is missing, and bring the manual up to date."""
    for name in FOLDERS:
        with files.refusing(files.root() / name, "made"):
            (files.root() / name).mkdir(exist_ok=True)
    files.copy_manual(files.root())
    skills.install_shipped(files.root())


def write() -> None:
    try:
        memory = notes.stored_memory()
    except Refusal as refusal:
        memory = _unread(refusal)
    text = compose(AGENT, memory, has_shell=True) + _suggestion(memory)
    files.write_if_changed(files.root() / NAME, text.encode())


def instructions() -> str:
    """The same for every agent, and under the 2 KB that Claude Code shows."""
    return render_to_string("workspace/instructions.md")


def compose(by: Actor, memory: notes.AgentMemory, *, has_shell: bool = False) -> str:
    """With a shell it names commands, and otherwise the MCP server's tools."""
    context = {
        "by": by,
        "may_write": by.has(StaffRole.MEMBER),
        "apps": sorted(by.apps or ()),
        "shell": has_shell,
        "console_url": settings.CONSOLE_URL,
        "skills": skills.offered_to(by),
        "setbacks": news.recent(by),
    }
    rules = render_to_string("workspace/briefing.md", context).strip() + "\n"
    return rules + f"\n## What you were asked to remember\n\n{memory.text}" * bool(memory.text)


@action("read the briefing", limited=True)
def read_briefing(offset: int = 0, *, by: Actor) -> str:
    """From that character on, and as much as a result holds."""
    stored = _stored_hash(by)
    try:
        memory = notes.read_memory(by=by)
    except Refusal as refusal:
        memory = _unread(refusal)
    text, briefed = _part(by, memory, compose(by, memory), offset, MAX_RESULT, stored)
    briefed.save(installation.current())
    return text


def due(by: Actor, *, beside: int) -> str:
    """What the conversation has yet to be told, as far as it fits beside that many bytes."""
    # The tool has done its work, so its result must not be lost to a failure here.
    with suppress(Refusal, Error, psycopg.Error):
        store, had = installation.current(), Briefed(conversation=by.conversation)
        if record := store.get(had.key):
            had = Briefed.parse(had.key, record)
        if had.memory == (stored := _stored_hash(by)):
            return ""
        memory = _memory_in_time(by)
        whole = compose(by, memory)
        offset = had.length if _hash(whole[: had.length]) == had.text else 0
        room = max(MAX_RESULT - beside, MIN_PART)
        text, briefed = _part(by, memory, whole, offset, room, stored)
        # Of two calls at once, one tells it.
        if store.compare_and_set(had.key, record, briefed.to_json()):
            return text
    return ""


def repeat(conversation: str) -> None:
    """Have the next result carry all of it again, unless the last one has only just done so."""
    store, key = installation.current(), Briefed(conversation=conversation).key
    if (had := Briefed.load(store, key)) and now() - had.at > JUST_NOW:
        store.delete(key)


def _part(
    by: Actor, memory: notes.AgentMemory, whole: str, offset: int, room: int, stored: str
) -> tuple[str, Briefed]:
    text = _fitting(whole[offset:], room)
    length = min(offset + len(text), len(whole))
    briefed = Briefed(conversation=by.conversation, length=length, text=_hash(whole[:length]))
    text = "(continued)\n" * bool(offset and text) + text
    if length < len(whole):
        return f"{text}\nThere is more. Call `briefing` with offset {length} now.", briefed
    return text + _suggestion(memory), briefed.changed(memory=stored)


def _fitting(text: str, room: int) -> str:
    """It is measured as JSON, and ends with a line where it can."""
    length = min(len(text), room)
    while len(json.dumps(text[:length], ensure_ascii=False).encode()) > room:
        length = length * 19 // 20
    if length < len(text):
        length = text.rfind("\n", length // 2, length) + 1 or length
    return text[:length]


def _memory_in_time(by: Actor) -> notes.AgentMemory:
    def read() -> notes.AgentMemory:
        try:
            return notes.read_memory(by=by)
        finally:
            connections.close_all()

    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(copy_context().run, read).result(PATIENCE)
    except TimeoutError:
        return _unread("Masking it takes a while. Call `briefing`, which waits for it.")
    except Refusal as refusal:
        return _unread(refusal)
    finally:
        pool.shutdown(wait=False)


def _unread(why: object) -> notes.AgentMemory:
    return notes.AgentMemory(text=f"The memory could not be read. {why}\n", suggestion=None)


def _suggestion(memory: notes.AgentMemory) -> str:
    return f"\nTell the user: {memory.suggestion}\n" if memory.suggestion else ""


def _stored_hash(by: Actor) -> str:
    """Masking the memory searches the tables, which is too slow to do at every call."""
    try:
        memory = notes.stored_memory(files.own_folder(by)).text
    except Refusal as refusal:
        memory = str(refusal)
    return _hash(json.dumps([by.rank, by.app_list, by.clearance, memory]))


def _hash(text: str) -> str:
    return salted_hmac(__name__, text, algorithm="sha256").hexdigest()[:32]
