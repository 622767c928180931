import sys
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated

from django.conf import settings
from django_typer.management import command
from typer import Argument, Option

from apps.core.actors import Actor
from apps.core.commands import BulkheadCommand
from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.core.jsonable import dumps
from apps.core.progress import progress_bar
from apps.core.terminal import Json, Yes, confirm, print_table, printable, read_text, show, warn
from apps.store import StorageProvider, actions, installation, open_store, retention
from apps.store.actions import NamespaceUsage
from apps.store.backends.base import VALUE_BYTES, Address
from apps.store.backends.encrypted import Keyring
from apps.store.credentials import refuse_credentials
from apps.store.namespaces import PREFIXES, Namespace, Zone, zone_of
from apps.store.provider import open_backend

#: In place of a URL.
INSTALLATION = "installation"
#: A job can read every column, and another conversation may have been shown one.
QUOTING = (Namespace.EXEC, Namespace.AUDIT)

Opened = AbstractContextManager[StorageProvider]
Url = Annotated[str, Option(help="Another store, which needs no installation.")]
KeyFile = Annotated[Path | None, Option(help="The file with that store's encryption key.")]


class Command(BulkheadCommand):
    help = "Read and write the store of keys and values."

    @command()
    def get(
        self, key: str, url: Url = INSTALLATION, key_file: KeyFile = None, json: Json = False
    ) -> None:
        """Print a value. Into a file or pipe, it is exact. Example: bulkhead store get skills:a"""
        with self._opened(url, key_file) as store:
            if url == INSTALLATION and key.startswith(QUOTING):
                _require_unmasked(key, self.begin())
            value = store.get(key)
        if value is None:
            raise NotFound(f"The store has no key {key}. `bulkhead store list` shows its keys.")
        if json or sys.stdout.isatty():
            show({"key": key, "value": value}, json, value)
        else:
            sys.stdout.buffer.write(value.encode())

    @command("set")
    def set_value(
        self,
        key: str,
        value: Annotated[str | None, Argument()] = None,
        stdin: Annotated[bool, Option("--stdin", help="Read the value from there.")] = False,
        url: Url = INSTALLATION,
        key_file: KeyFile = None,
        json: Json = False,
    ) -> None:
        """Write a value. Example: bulkhead store set skills:a --stdin < a.json"""
        if stdin == (value is not None):
            raise Refusal("Give the value after the key, or else pass --stdin.")
        if value is None:
            value = read_text(sys.stdin.buffer, max_bytes=VALUE_BYTES)
        with self._opened(url, key_file, create=True) as store:
            store.set(key, value)
        show({"key": key, "bytes": len(value.encode())}, json, f"Set {key}.")

    @command("list")
    def list_keys(
        self,
        prefix: Annotated[str, Argument()] = "",
        after: Annotated[str, Option(help="Start past this key.")] = "",
        limit: Annotated[int | None, Option(min=1, max=2**31)] = None,
        url: Url = INSTALLATION,
        json: Json = False,
    ) -> None:
        """List keys in order. Example: bulkhead store list lineage:"""
        with self._opened(url) as store:
            keys = islice(store.keys(prefix, after=after), limit)
            if json:
                print(dumps({"keys": list(keys)}))
            else:
                sys.stdout.writelines(printable(key).replace("\n", r"\x0a") + "\n" for key in keys)

    @command()
    def delete(
        self, key: str, url: Url = INSTALLATION, yes: Yes = False, json: Json = False
    ) -> None:
        """Delete a key, if it is there. Example: bulkhead store delete exec:a"""
        with self._opened(url) as store:
            found = store.has(key)
            is_trail = url == INSTALLATION and zone_of(key) is Zone.TRAIL
            if found and is_trail and not installation.is_agent():
                confirm(printable(f"{key} records what happened. Delete it for good?"), yes=yes)
            store.delete(key)
        message = f"Deleted {key}." if found else f"There was no key {key}."
        show({"key": key, "deleted": found}, json, message)

    @command()
    def stats(self, url: Url = INSTALLATION, json: Json = False) -> None:
        """Count keys and bytes in each namespace. Example: bulkhead store stats"""
        with self._opened(url) as store:
            if url == INSTALLATION:
                rows = actions.measure_store(by=self.begin())
            else:  # Nothing sweeps a store that is used alone.
                scheme = Address(url).scheme
                rows = [NamespaceUsage(n, scheme, "always", store.usage(n)) for n in Namespace]
            total = store.usage()
        columns = ["namespace", "keys", "bytes", "backend", "kept"]
        cells = [
            [row.namespace, *(row.usage or (None, None)), row.backend, row.kept] for row in rows
        ]
        document = {
            **total._asdict(),
            "namespaces": [dict(zip(columns, each, strict=True)) for each in cells],
        }
        show(document, json, lambda: print_table(columns, [*cells, ["all keys", *total]]))

    @command()
    def sweep(
        self,
        dry_run: Annotated[bool, Option("--dry-run", help="Count, and delete nothing.")] = False,
        json: Json = False,
    ) -> None:
        """Delete expired records, as the daily job does. Example: bulkhead store sweep --dry-run"""
        counts = actions.sweep_store(dry_run, by=self.begin())
        warn(*(fault for swept in counts for fault in swept.faults))

        def draw() -> None:
            rows = [[each.namespace, each.deleted, each.kept, each.unreadable] for each in counts]
            print_table(["namespace", "expired", "kept", "unreadable"], rows)
            print(retention.summary(counts, dry_run=dry_run))

        show({"dry_run": dry_run, "namespaces": [asdict(each) for each in counts]}, json, draw)

    @command()
    def copy(
        self,
        source: Annotated[str, Argument(help=f"A URL, or `{INSTALLATION}`.")],
        target: Annotated[str, Argument(help=f"A URL, or `{INSTALLATION}`.")],
        prefix: Annotated[str, Option(help="Copy only the keys that start with this.")] = "",
        overwrite: Annotated[bool, Option("--overwrite", help="Replace what differs.")] = False,
        source_key_file: KeyFile = None,
        target_key_file: KeyFile = None,
        json: Json = False,
    ) -> None:
        """Copy a store, and check it. Example: bulkhead store copy installation s3://bucket/a"""
        if source == target:
            raise Refusal("The source and the target are the same store. Name another.")
        ends = [(source, source_key_file, False), (target, target_key_file, True)]
        prefixes, open_end = [prefix], _open_url
        if INSTALLATION in (source, target):
            _refuse_key_file(source_key_file or target_key_file)
            self.begin(agent_may=False)
            # The other store may be open to the agent, so nothing else is taken from it unasked.
            prefixes, open_end = prefixes if prefix else [*PREFIXES[Zone.OPEN]], _open_beside
        vet = refuse_credentials if target == INSTALLATION else lambda value: None
        with open_end(*ends[0]) as old, open_end(*ends[1]) as new, progress_bar() as progress:
            done = actions.copy(old, new, prefixes, overwrite=overwrite, vet=vet, progress=progress)
        scope = f" under {' '.join(prefixes)}" if any(prefixes) else ""
        message = f"Keys copied and checked: {done.keys:,} ({done.bytes:,} bytes){scope}"
        show({**asdict(done), "prefixes": prefixes}, json, message)

    @command()
    def encrypt(
        self, url: Url = INSTALLATION, key_file: KeyFile = None, json: Json = False
    ) -> None:
        """Encrypt plain values, and those under an older key. Example: bulkhead store encrypt"""
        if url == INSTALLATION:
            _refuse_key_file(key_file)
            self.begin(agent_may=False)
            chosen = settings.HOME.config.store
            keyring, backend = installation.keyring(chosen), installation.at_rest(chosen)
        else:
            keyring = Keyring.read(key_file) if key_file else None
            backend = open_backend(Address(url, create=False))
        with closing(backend):
            if keyring is None:
                raise Refusal("There is no key. Set store.key_file, or with --url, --key-file.")
            count = keyring.encrypt_all(backend)
        show({"encrypted": count}, json, f"Values encrypted: {count:,}.")

    def _opened(self, url: str, key_file: Path | None = None, *, create: bool = False) -> Opened:
        if url != INSTALLATION:
            return _open_url(url, key_file, create)
        _refuse_key_file(key_file)
        self.begin()
        return nullcontext(installation.current())


def _require_unmasked(key: str, by: Actor) -> None:
    from apps.tables.masks.reading import mask_of  # Another store needs none of this.

    if mask_of(by):
        raise NotAllowed(f"{key} may hold values that are masked for you. An admin can read it.")


def _open_url(url: str, key_file: Path | None, create: bool) -> Opened:
    return open_store(url, key_file=key_file, create=create)


def _open_beside(url: str, key_file: Path | None, create: bool) -> Opened:
    if url == INSTALLATION:
        return nullcontext(installation.current())
    return installation.open_beside(url, create=create)


def _refuse_key_file(key_file: Path | None) -> None:
    if key_file:
        raise Refusal("The installation's key is named in bulkhead.yaml. Leave the key file out.")
