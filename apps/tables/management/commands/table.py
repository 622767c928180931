import sys
from functools import partial
from typing import Annotated

from django.utils.timezone import localtime
from django_typer.management import command
from typer import Argument, Option

from apps.console.approvals import workflow
from apps.core.actions import agreed
from apps.core.errors import Overloaded, Refusal
from apps.core.terminal import Json, Yes, confirm, confirmation, print_table, printable, show, warn
from apps.tables import details, erasing, exporting, labels, queries, row_history, trash
from apps.tables.management.commands._importing import ImportCommand
from apps.tables.names import ColumnName, TableName
from apps.tables.terminal import DryRun, show_dry_run

Name = Annotated[str, Argument(metavar="APP.NAME")]
Column = Annotated[str, Argument(metavar="APP.NAME.COLUMN")]
Key = Annotated[list[str], Argument(help="A value for each column of the primary key.")]


class Command(ImportCommand):
    help = "Import, export, label, drop and restore app tables."

    @command()
    def export(
        self,
        name: Name,
        format: Annotated[str, Option(help="csv, xlsx or jsonl.")] = "csv",
        include_restricted: Annotated[bool, Option("--include-restricted")] = False,
    ) -> None:
        """Write a table to standard output. Example: bulkhead table export crm.leads > leads.csv"""
        if format == "xlsx" and sys.stdout.isatty():
            raise Refusal("A workbook is not text. Send it to a file, with > NAME.xlsx.")
        by = self.begin()
        export = exporting.export_table(
            TableName.parse(name), by=by, include_restricted=include_restricted
        )
        if export.left_out:
            warn(f"Left out, being restricted: {', '.join(export.left_out)}.")
        if export.masked:
            warn(f"Masked, and so placeholders: {', '.join(export.masked)}.")
        sys.stdout.buffer.writelines(export.chunks(format))

    @command("list")
    def list_tables(self, json: Json = False) -> None:
        """List the tables and views. Example: bulkhead table list"""
        tables = queries.list_tables(by=self.begin())
        keys = ["table", "kind", "columns", "estimated_rows"]
        rows = [(str(t.name), t.kind, len(t.columns), t.estimated_rows) for t in tables]
        document = {"tables": [dict(zip(keys, row, strict=True)) for row in rows]}
        show(document, json, lambda: print_table(keys, rows))

    @command()
    def describe(self, name: Name, json: Json = False) -> None:
        """Show columns, labels, keys and checks. Example: bulkhead table describe crm.leads"""
        by = self.begin()
        table = queries.describe_table(TableName.parse(name), by=by)
        try:
            [more] = details.of([table], by=by)
        except Overloaded as why:
            warn(str(why))
            more = details.TableDetails()
        keys = ["name", "type", "label", "key", "reason"]
        rows = [
            (c.name, c.type, c.label, c.name in table.key, c.label_reason) for c in table.columns
        ]
        columns = [dict(zip(keys, row, strict=True)) for row in rows]
        document = {
            "table": str(table.name),
            "kind": table.kind,
            "columns": columns,
        } | more.model_dump(exclude_defaults=True)

        def describe() -> None:
            print_table(keys[:-1], [row[:-1] for row in rows])
            for column in (each for each in table.columns if each.label_reason):
                print(f"{column.name} is {column.label}. {column.label_reason}")
            for line in more.lines():
                print(printable(line))

        show(document, json, describe)

    @command()
    def label(
        self,
        name: Column,
        level: Annotated[str, Argument(help="public, internal, confidential or restricted.")],
        json: Json = False,
    ) -> None:
        """Label a column. Example: bulkhead table label crm.leads.salary confidential"""
        column, label = ColumnName.parse(name), labels.parse(level)
        done = labels.label_column(column, label, by=self.begin())
        waiting = done.request.pk if done.request else None
        now = labels.current(column)
        document = {"column": str(column), "label": now, "request": waiting, "notes": done.notes}
        asked = f"Lowering a label needs an admin's approval. This is request {waiting}."
        outcome = asked if waiting else f"{column} is now {now}."
        show(document, json, "\n".join([outcome, *done.notes]))

    @command()
    def reveal(
        self,
        name: Column,
        reason: Annotated[str, Option(help="Why the agent needs the values.")] = "",
        agent: Annotated[str | None, Option(help="A named agent, in place of `agent`.")] = None,
        json: Json = False,
    ) -> None:
        """Show a confidential column to one agent for good. An agent itself can only ask.

        Example: bulkhead table reveal crm.leads.email
        """
        column = ColumnName.parse(name)
        request = labels.reveal_column(column, True, reason, agent, by=self.begin(), confirm=agreed)
        show(request.summary(), json, workflow.status(request))

    @command()
    def mask(
        self,
        name: Column,
        agent: Annotated[str | None, Option(help="Only for this agent. By default, all.")] = None,
        json: Json = False,
    ) -> None:
        """Mask a column for agents again. Example: bulkhead table mask crm.leads.email"""
        column = ColumnName.parse(name)
        labels.mask_column(column, agent, by=self.begin(agent_may=False))
        whom = agent or "any agent"
        show({"masked": str(column)}, json, f"{column} is no longer shown to {whom} by exception.")

    @command()
    def alter(
        self,
        name: Name,
        action: Annotated[str, Argument(help="What follows ALTER TABLE NAME.")],
        dry_run: DryRun = False,
        json: Json = False,
    ) -> None:
        """Alter a table, keeping a copy in the trash if that loses data.

        Example: bulkhead table alter crm.leads 'DROP COLUMN fax'
        """
        table, by = TableName.parse(name), self.begin()
        alter = partial(queries.alter_table, table, action, by=by)
        if dry_run:
            show_dry_run(alter, by=by, as_json=json)
            return
        done = alter()
        kept = f" A copy is in the trash: `bulkhead undo {done.change}`." if done.copied else ""
        show(done, json, f"Altered {done.table}.{kept}")

    @command()
    def drop(
        self, name: Name, dry_run: DryRun = False, yes: Yes = False, json: Json = False
    ) -> None:
        """Move a table to the trash; it asks nothing. Example: bulkhead table drop crm.leads"""
        table, by = TableName.parse(name), self.begin()
        if dry_run:
            show_dry_run(partial(trash.drop_table, table, by=by), by=by, as_json=json)
            return
        done = trash.drop_table(table, by=by)
        show(done, json, f"{done.table} is in the trash. `bulkhead table restore` brings it back.")

    @command()
    def restore(
        self,
        name: Name,
        new_name: Annotated[str | None, Option("--as", metavar="APP.NAME")] = None,
        entry: Annotated[int | None, Option("--id", help="If not the latest of that name.")] = None,
        json: Json = False,
    ) -> None:
        """Bring a table back. Example: bulkhead table restore crm.leads --as crm.old_leads"""
        target = TableName.parse(new_name) if new_name else None
        done = trash.restore_table(TableName.parse(name), target, entry, by=self.begin())
        show(done, json, "\n".join([f"Restored {done.table}.", *done.notes]))

    @command()
    def history(
        self,
        name: Name,
        key: Key,
        limit: Annotated[
            int, Option(min=1, max=row_history.MAX_VERSIONS, help="The most changes to show.")
        ] = row_history.DEFAULT_VERSIONS,
        json: Json = False,
    ) -> None:
        """Show who changed what in one row. Example: bulkhead table history crm.leads 7"""
        past = row_history.show_row_history(
            TableName.parse(name), key, by=self.begin(), limit=limit
        )
        rows = [
            (v.change, v.at and f"{localtime(v.at):%Y-%m-%d %H:%M}", v.by, v.action, v.in_words)
            for v in past.versions
        ]
        headers = ["change", "at", "by", "what", "cells"]
        show(past, json, (lambda: print_table(headers, rows)) if rows else "No change is recorded.")
        if not json:
            warn(*past.notes, *["There are older ones: raise --limit."] * past.truncated)

    @command()
    def revert(
        self,
        name: Name,
        key: Key,
        to: Annotated[int, Option(metavar="CHANGE", min=0, help="One in the row's history.")],
        yes: Yes = False,
        json: Json = False,
    ) -> None:
        """Put one row as it was just after a change.

        Example: bulkhead table revert crm.leads 7 --to 12
        """
        table, by = TableName.parse(name), self.begin()
        planned = row_history.preview_revert(table, key, to, by=by)
        confirm(printable(f"{planned}\nGo ahead?"), yes=yes)
        done = row_history.revert_row(table, key, to, digest=planned.digest, by=by)
        document = {"change": done.change, "cells": planned.cells, "unknown": planned.unknown}
        show(document, json, f"{planned}\n{done.summary} That is change {done.change}.")

    @command("trash")
    def list_trash(self, json: Json = False) -> None:
        """List the tables in the trash. Example: bulkhead table trash"""
        entries = trash.list_trash(by=self.begin())
        keys = ["id", "table", "is_copy", "by", "at", "kept_until"]
        rows = [(e.id, str(e.table), e.is_copy, e.by, e.at, e.kept_until) for e in entries]
        document = {"trash": [dict(zip(keys, row, strict=True)) for row in rows]}
        show(document, json, lambda: print_table(keys, rows))

    @command()
    def erase(self, name: Name, yes: Yes = False, json: Json = False) -> None:
        """Erase a table's past for good. Example: bulkhead table erase crm.leads"""
        table, by = TableName.parse(name), self.begin(agent_may=False)
        erasing.erase_table(table, by=by, confirm=confirmation(yes))
        show({"erased": str(table)}, json, f"Erased the past of {table}.")
