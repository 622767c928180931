"""`bulkhead verify`: evidence that the running installation keeps its surfaces apart.

It tries what is allowed and what is not as each OS user, and inspects the catalog, the files and
the processes as the operator. Apart from logins, the attempts are stated here and not derived from
the declared tables, so that a wrong edit to a table fails too.
"""

import json
import logging
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import psycopg
from django.utils import timezone
from psycopg import sql

from apps.core import postgres
from apps.core.errors import NotRunning, Refusal
from apps.core.home import Home
from apps.core.surfaces import SURFACES, Account, Database, Role
from apps.stack import (
    cluster,
    generated,
    layout,
    parts,
    runtime,
    services,
    supervision,
    verify_probe,
)
from apps.stack.checks import (
    AccessAttempt,
    AccessResult,
    CheckResult,
    SavedReport,
    VerifyReport,
    on_path,
    on_socket,
    save_report,
    sql_probe,
)
from apps.stack.privileges import declared, grants, roles

Inspection = Callable[[Home], Iterable[CheckResult]]

logger = logging.getLogger(__name__)
PROBE_SECONDS = 120
ACCOUNTS = (*SURFACES, Account.NGINX)
REACHABLE = {
    Account.SITE: {Database.SITE, Database.BRIDGE},
    Account.CONSOLE: {Database.CONSOLE, Database.SITE, Database.BRIDGE},
    Account.AGENT: {Database.CONSOLE, Database.SITE, Database.BRIDGE},
    Account.SYSTEM: {Database.SYSTEM},
}
SOCKET_USERS = {
    "redis": {Account.CONSOLE},
    "maintenance": {Account.CONSOLE},
    "console": {Account.CONSOLE, Account.NGINX},
    "site": {Account.SITE, Account.NGINX},
    "supervisor": set(),
}
#: Accounts, logins and the task queue: each would give the Console's authority away.
CONSOLE_ONLY = (
    *("console_staff", "accounts_link", "otp_totp_totpdevice", "django_session"),
    *("django_q_ormq", "django_q_schedule"),
)


def verify(home: Home) -> VerifyReport:
    """The result is also kept, for `status` and the Console."""
    if not supervision.is_running(home):
        raise NotRunning(home.root)
    sources: dict[str, Inspection] = {
        "attempts": try_as_each_account,
        "catalog": inspect_catalog,
        "files": inspect_files,
        "services": inspect_processes,
        **{part.name: part.checks for part in parts.installed()},
    }
    began = timezone.now()
    checks = [check for name, source in sources.items() for check in _run(name, source, home)]
    save_report(home, SavedReport(at=began, checks=checks))
    return VerifyReport(ok=all(check.ok for check in checks), mode=home.config.mode, checks=checks)


def _run(name: str, source: Inspection, home: Home) -> Iterable[CheckResult]:
    """What cannot be looked at has not been shown to hold, so it fails."""
    try:
        yield from source(home)
    except Exception as error:
        if not isinstance(error, OSError | psycopg.Error | Refusal):
            logger.exception("The checks of %s failed to run", name)
        yield CheckResult(name=name, ok=False, detail=f"It could not be checked: {error}")


def try_as_each_account(home: Home) -> Iterator[CheckResult]:
    with ThreadPoolExecutor() as pool:
        for checks in pool.map(lambda account: _try_as(home, account), ACCOUNTS):
            yield from checks


def _try_as(home: Home, account: Account) -> list[CheckResult]:
    planned = list(attempts_of(home, account))
    topics: dict[str, list[tuple[AccessAttempt, str]]] = defaultdict(list)
    for attempt, outcome in zip(planned, _probe(home, account, planned), strict=True):
        topics[attempt.topic].append((attempt, outcome))
    return [_judge(account, topic, tried) for topic, tried in topics.items()]


def _probe(home: Home, account: Account, planned: list[AccessAttempt]) -> list[str]:
    program = runtime.of(home)
    try:
        result = subprocess.run(
            [*services.as_account(home, account), program.python, "-m", verify_probe.__name__],
            input=json.dumps([attempt.probe for attempt in planned]),
            env=program.environment,
            cwd="/",
            capture_output=True,
            text=True,
            timeout=PROBE_SECONDS,
            check=True,
        )
    except subprocess.CalledProcessError as error:
        raise Refusal(f"The probe failed as {account.user}: {error.stderr}") from error
    except subprocess.TimeoutExpired as error:
        raise Refusal(f"The probe did not finish as {account.user}.") from error
    outcomes: list[str] = json.loads(result.stdout)
    return outcomes


def _judge(account: Account, topic: str, tried: list[tuple[AccessAttempt, str]]) -> CheckResult:
    wording = {verify_probe.ALLOWED: "can {}.", verify_probe.REFUSED: "cannot {}, but should."}
    problems = [
        f"{account.user} {wording[outcome].format(attempt.action)}"
        if outcome in wording
        else f"{account.user}'s attempt to {attempt.action} proved nothing: {outcome}"
        for attempt, outcome in tried
        if outcome != (verify_probe.ALLOWED if attempt.allowed else verify_probe.REFUSED)
    ]
    allowed = sum(attempt.allowed for attempt, _ in tried)
    summary = f"{allowed} allowed and {len(tried) - allowed} refused, as they should be."
    opened = {verify_probe.ALLOWED: True, verify_probe.REFUSED: False}
    doors = [
        AccessResult(
            surface=account, place=each.place, should_open=each.allowed, opened=opened.get(outcome)
        )
        for each, outcome in tried
        if each.place and account in SURFACES
    ]
    return CheckResult.of(f"{account}: {topic}", problems, summary).model_copy(
        update={"doors": doors}
    )


def attempts_of(home: Home, account: Account) -> Iterator[AccessAttempt]:
    if account in SURFACES:
        yield from _databases(home, account)
        yield from _statements(home, account)
    # With one OS user, the kernel has nobody to tell apart.
    if home.isolated:
        yield from _other_roles(home, account)
        yield from _files(home, account)
        yield from (on_socket(home, account, name, *users) for name, users in SOCKET_USERS.items())
    for part in parts.installed():
        yield from part.attempts(home, account)


def _databases(home: Home, account: Account) -> Iterator[AccessAttempt]:
    for database in (*Database, "postgres", "template1"):
        probe = sql_probe(home, account.user, database)
        allowed = database in REACHABLE[account]
        place = database if database in tuple(Database) else ""
        yield AccessAttempt("databases", f"connect to {database}", allowed, probe, place)


def _other_roles(home: Home, account: Account) -> Iterator[AccessAttempt]:
    for role in Role:
        database = next((each for each in Database if declared.may_connect(role, each)), "postgres")
        allowed = (account, role) in declared.logins()
        yield AccessAttempt("roles", f"log in as {role}", allowed, sql_probe(home, role, database))


def _statements(home: Home, account: Account) -> Iterator[AccessAttempt]:
    own = min(REACHABLE[account])
    for role in Role:
        allowed = role == account.user or (account, role) == (Account.AGENT, Role.APPS)
        probe = sql_probe(home, account.user, own, f"SET ROLE {role}")
        yield AccessAttempt("roles", f"become {role}", allowed, probe)
    for database in REACHABLE[account]:
        probe = sql_probe(home, account.user, database, "CREATE TABLE public.verify_probe ()")
        yield AccessAttempt("tables", f"create a table in {database}", False, probe)
    if Database.SITE in REACHABLE[account]:
        yield from _site_writes(home, account)
    for role in (role for owner, role in declared.logins() if owner is account):
        yield from _console_reads(home, role)


def _site_writes(home: Home, account: Account) -> Iterator[AccessAttempt]:
    with grants.connect(home, Database.SITE) as owner:
        tables = owner.execute(
            "SELECT relname, attname FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid "
            "WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND attnum = 1"
        ).fetchall()
    for table, column in tables:
        for verb, template in (
            ("insert into", "INSERT INTO public.{0} ({1}) SELECT NULL WHERE false"),
            ("update", "UPDATE public.{0} SET {1} = NULL WHERE false"),
            ("delete from", "DELETE FROM public.{0} WHERE false"),
        ):
            statement = sql.SQL(template).format(sql.Identifier(table), sql.Identifier(column))
            probe = sql_probe(home, account.user, Database.SITE, statement.as_string())
            allowed = account is Account.CONSOLE and table != "django_migrations"
            yield AccessAttempt("tables", f"{verb} {table} in site_db", allowed, probe)


def _console_reads(home: Home, role: Role) -> Iterator[AccessAttempt]:
    for table in CONSOLE_ONLY if declared.may_connect(role, Database.CONSOLE) else ():
        statement = f"SET ROLE NONE; SELECT FROM public.{table} LIMIT 0"
        probe = sql_probe(home, role, Database.CONSOLE, statement)
        yield AccessAttempt("tables", f"read {table} as {role}", role is Role.CONSOLE, probe)


def _files(home: Home, account: Account) -> Iterator[AccessAttempt]:
    attempt = partial(on_path, account)
    yield replace(attempt("enter", home.workspace, Account.AGENT), place="workspace")
    yield attempt("enter", home.downloads, Account.AGENT, Account.NGINX)
    yield attempt("write", home.downloads, Account.AGENT)
    yield attempt("enter", home.logs)
    yield from (attempt("enter", home.state(owner), owner) for owner in Account)
    yield from (attempt("read", home.key_file(owner), owner) for owner in SURFACES)
    code = runtime.of(home).code
    for path in (home.root, home.config_file, home.etc, home.static, code, code / "apps"):
        yield attempt("write", path)


def inspect_catalog(home: Home) -> Iterator[CheckResult]:
    with postgres.connect(home, "postgres", Role.OWNER) as owner:
        drift = chain(roles.drift(owner), roles.setting_drift(owner), roles.session_drift(owner))
        yield CheckResult.of_drift(
            "roles", drift, "Attributes, memberships and limits are as declared."
        )
    for database in (*Database, "postgres"):
        with grants.connect(home, database) as connection:
            name = f"privileges in {database}"
            yield CheckResult.of_drift(name, grants.drift(connection), "They are as declared.")
    with grants.connect(home, Database.CONSOLE) as connection:
        yield CheckResult.of_drift(
            "extensions", cluster.extension_drift(connection), "They are as declared."
        )


def inspect_files(home: Home) -> Iterator[CheckResult]:
    if home.isolated:
        yield CheckResult.of_drift(
            "OS users", layout.user_drift(), "Each is in its own group only."
        )
    yield CheckResult.of_drift(
        "folders", parts.folder_drift(home), "Owners and modes are as declared."
    )
    yield CheckResult.of_drift("keys", layout.key_drift(home), "Each surface has a key of its own.")
    yield CheckResult.of_drift(
        "server configuration", generated.drift(home), "It is as provisioned."
    )


def inspect_processes(home: Home) -> Iterator[CheckResult]:
    yield CheckResult.of("services", _process_problems(home), "Each runs as its declared user.")


def _process_problems(home: Home) -> Iterator[str]:
    running = supervision.processes(home)
    for service in parts.all_services(home):
        pid, user = running[service.name].pid, home.user(service.account)
        if pid is None and service.essential:
            yield f"{service.name} is not running."
        elif pid and _user_ids(pid) != {user.pw_uid}:
            yield f"{service.name} does not run as {user.pw_name}."


def _user_ids(pid: int) -> set[int]:
    """The real, effective, saved and filesystem ids."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {int(number) for line in lines if line.startswith("Uid:") for number in line.split()[1:]}
