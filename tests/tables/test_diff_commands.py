"""`diff`, `rewind` and `--dry-run`, as a script and a person use them."""

import os
import pty
import subprocess

import pytest

from apps.core.actors import OPERATOR
from apps.tables import diffs

ITEMS = """
    CREATE TABLE crm.items (id int PRIMARY KEY, price numeric); INSERT INTO crm.items VALUES (1, 2)
"""


def test_a_dry_run_prints_what_diff_then_does(cli, run, change):
    run(ITEMS)
    script = "UPDATE crm.items SET price = 0.50; CREATE INDEX ON crm.items (price)"

    tried = cli.run("sql", script, "--write", "--dry-run")

    assert tried["tables"][0]["rows"] == [
        {"before": {"id": 1, "price": "2"}, "after": {"id": 1, "price": "0.50"}}
    ]
    assert cli.run("diff", change(script)) == tried


def test_a_row_of_a_column_that_was_widened_from_boolean_shows_its_old_word(load):
    load("id,paid\n1,Yes\n2,No\n", key=("id",))
    done = load("id,paid\n1,Soon\n2,No\n", widen=True)

    rows = diffs.show_diff(done.change, by=OPERATOR).document()["tables"][0]["rows"]

    assert {row["before"]["paid"] for row in rows if row["before"]["id"] == 1} <= {"Yes", True}
    assert "Soon" in [row["after"]["paid"] for row in rows]


@pytest.mark.parametrize(
    ("command", "told"),
    [
        (["table", "drop", "crm.items"], "dropped with 1 row"),
        (["table", "alter", "crm.items", "DROP price"], "3 → (dropped)"),
        (["table", "import", "-", "--table", "crm.items", "--key", "id"], "3 → 4"),
        (["undo", "{}"], "3 → 2"),
    ],
)
def test_a_dry_run_changes_nothing(cli, run, change, command, told):
    run(ITEMS)
    made = change("UPDATE crm.items SET price = 3")

    done = cli.attempt(*(w.format(made) for w in command), "--dry-run", stdin="id,price\n1,4\n")

    assert told in done.stdout, done.stderr
    assert run("TABLE crm.items") == [(1, 3)]


def test_rewind_asks_and_does_only_what_it_showed(cli, run, change):
    start = change(ITEMS)
    run("UPDATE crm.items SET price = 3")
    command = ["rewind", "crm", "--to", str(start)]
    assert "--yes" in cli.refusal(*command, "--preview")
    keyboard, terminal = pty.openpty()
    pipes = {"stdin": terminal, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    with subprocess.Popen(
        [cli.program, *command, "--preview"], env=cli.environment, text=True, **pipes
    ) as asked:
        assert any("This takes back" in line for line in asked.stderr)
        run("INSERT INTO crm.items VALUES (2, 2)")
        os.write(keyboard, b"y\n")
        assert "has moved since the preview" in asked.stderr.read()
    os.close(keyboard)
    os.close(terminal)

    assert len(run("TABLE crm.items")) == 2
    assert cli.run(*command)["change"] > start
    assert run("TABLE crm.items") == [(1, 2)]
