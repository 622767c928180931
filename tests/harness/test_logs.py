"""The reader of session logs and its index, held against plain json.loads."""

import json
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from apps.harness.usage import logs, report
from tests.harness.sessions import NOON, header, reply, usage
from tests.harness.strategies import damaged, on_files

COUNTS = {"input": "input", "output": "output", "cacheRead": "cache_read"}


@st.composite
def entries(draw):
    at = draw(st.sampled_from([NOON, "2026-03-01T12:00:00.001Z", "2026-03-02T00:00:00.000Z"]))
    spent = usage(draw(st.integers(0, 2)), cacheRead=draw(st.integers(0, 1)))
    text = draw(st.sampled_from(["", "é😀", "a\u2028b\x85", "cut \ud83d", '\n{"usage": {}}']))
    choices = [
        reply(spent, at, content=text),
        reply(spent, at, responseModel="other"),
        reply(spent, at, role="toolResult"),
        {"type": "message", "timestamp": at, "message": {"role": "user", "content": text}},
        {"type": "compaction", "timestamp": at, "usage": spent, "summary": text},
        {"type": "usage", "timestamp": at, "usage": spent, "provider": "b", "model": "c"},
        {"type": "custom", "timestamp": at, "message": text},
    ]
    return draw(st.sampled_from(choices))


def as_pi_writes(entry):
    return json.dumps(entry, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def expected(contents):
    records, broken = {}, 0
    for line in filter(None, b"\n".join(contents).split(b"\n")):
        try:
            entry = json.loads(line.decode(errors="replace"))
        except ValueError:
            broken += 1
            continue
        holder = entry["message"] if entry["type"] == "message" else entry
        if spent := holder.get("usage"):
            kind = holder.get("role", entry["type"]), holder.get("responseModel")
            records[entry["timestamp"], kind, str(spent)] = spent
    totals = Counter(records=len(records), cost=len(records) / 2, broken_lines=broken)
    for spent in records.values():
        totals.update({ours: spent[theirs] for theirs, ours in COUNTS.items()})
    return totals


@on_files(25)
@given(st.lists(entries(), min_size=1, max_size=6), st.lists(entries(), max_size=2), st.data())
def test_a_log_counts_alike_when_it_is_cut_forked_and_goes_on(agent, history, more, data):
    whole = b"".join(map(as_pi_writes, [header(), *history]))
    start = whole[: data.draw(st.integers(0, len(whole)))]
    later = b"".join(map(as_pi_writes, more))
    paths = [agent.write(f"sessions/{name}.jsonl", "") for name in ("parent", "fork")]

    # Caught in mid-write, finished, forked, and resumed after a crash in mid-write.
    for contents in ([start, b""], [whole, b""], [whole, whole + later], [start + later, start]):
        for path, content in zip(paths, contents, strict=True):
            if path.read_bytes() != content:
                path.write_bytes(content)
        found, totals = report.report(), expected(contents)
        assert {key: (found | found["totals"])[key] for key in totals} == totals


@on_files(200)
@given((entries() | st.just(header())).flatmap(damaged))
def test_a_damaged_entry_never_stops_the_lines_after_it(agent, entry):
    path = agent.write("log.jsonl", f"{json.dumps(entry)}\n{json.dumps(reply(usage(77)))}")

    session, log, _ = logs.read(str(path))

    assert log.records[-1][2] == 77
    assert len(log.records) + session.broken + session.strange <= 2
    assert all(count >= 0 for record in log.records for count in record[2:6])
