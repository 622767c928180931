"""The system service's place in the stack, and what `verify` proves of it."""

import stat
from collections.abc import Iterator

from apps.core.home import Home
from apps.core.surfaces import Account, Database, Role
from apps.stack import checks, services
from apps.stack.checks import AccessAttempt, CheckResult
from apps.stack.layout import ManagedPath
from apps.stack.parts import StackPart
from apps.system import audit_chain, master_key
from apps.system.api.protocol import Surface

SERVICE = services.Service(
    "system",
    Account.SYSTEM,
    services.python("apps.system.service"),
    lambda home, pid: all(services.healthy(surface.service)(home, pid) for surface in Surface),
)
#: What the system's own role tries on the audit log, and whether it should succeed.
ON_THE_LOG = {
    "add to": ("INSERT INTO system_entry (id) SELECT 0 WHERE false", True),
    "update": ("UPDATE system_entry SET path = '' WHERE false", False),
    "delete from": ("DELETE FROM system_entry WHERE false", False),
    "truncate": ("TRUNCATE system_entry", False),
    "alter": ("ALTER TABLE system_entry ALTER path DROP NOT NULL", False),
}


class System(StackPart):
    name = "secrets and audit"

    def services(self, home: Home) -> Iterator[services.Service]:
        yield SERVICE

    def folders(self, home: Home) -> Iterator[ManagedPath]:
        for surface in Surface:
            yield ManagedPath(home.run(surface.service), Account.SYSTEM, Account(surface), 0o2750)

    def attempts(self, home: Home, account: Account) -> Iterator[AccessAttempt]:
        if account is Account.SYSTEM:
            for verb, (statement, allowed) in ON_THE_LOG.items():
                probe = checks.sql_probe(home, Role.SYSTEM, Database.SYSTEM, statement)
                yield AccessAttempt("tables", f"{verb} the audit log", allowed, probe)
        for surface in Surface if home.isolated else ():
            users = (Account(surface), Account.SYSTEM)
            yield checks.on_socket(home, account, surface.service, *users)

    def checks(self, home: Home) -> Iterator[CheckResult]:
        yield CheckResult.of(
            "master key", _open_key_files(home), "Only the system's user can read it."
        )
        verdict = audit_chain.verify(home, Role.OWNER)
        yield CheckResult.of("audit log", verdict.faults, verdict.summary)


def _open_key_files(home: Home) -> Iterator[str]:
    for path in master_key.folder(home).glob("*"):
        found = path.lstat()
        if stat.S_IMODE(found.st_mode) & 0o077 or found.st_uid != home.user(Account.SYSTEM).pw_uid:
            yield f"{path} must belong to the system's user, with mode 600."
