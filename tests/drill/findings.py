"""What is wrong with the installation after the drill."""

from collections import Counter

from tests.installation import eventually

#: Where each kind of work leaves its mark.
MARKS = {
    "comment": ("console_site_db", "SELECT body FROM public.bridge_entry"),
    "edit": ("console_db", "SELECT mark FROM drill.edits"),
    "approval": ("site_db", "SELECT slug FROM public.site_page"),
}


def findings(stack, acknowledged):
    def column(database, query):
        with stack.superuser(database) as connection:
            return [row[0] for row in connection.execute(query)]

    eventually(lambda: not column("console_db", "TABLE public.publishing_delivery"))
    stored = {kind: Counter(column(*where)) for kind, where in MARKS.items()}
    calls = stack.run("audit", "list", "--event", "call", "--limit", 1000)["entries"]
    stored["audit entry"] = Counter(entry["path"].lstrip("/") for entry in calls)
    for kind, marks in acknowledged.items():
        yield from (f"The {kind} {mark} was lost." for mark in marks if mark not in stored[kind])
        yield from (f"The {kind} {m} is there {n} times." for m, n in stored[kind].items() if n > 1)

    runs = "SELECT slot FROM public.retention_run WHERE result <> 'failed'"
    slots = Counter(eventually(lambda: column("console_db", runs)))
    yield from (f"The job ran {n} times for {slot}." for slot, n in slots.items() if n > 1)
    for command in (("verify",), ("audit", "verify")):
        if (done := stack.attempt(*command)).returncode:
            yield done.stdout + done.stderr
