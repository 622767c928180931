"""The names of the users, roles, databases and hosts that an installation keeps apart."""

from enum import StrEnum

LOOPBACK_HOSTS = {"localhost", "127.0.0.1", "::1"}


class Mode(StrEnum):
    ISOLATED = "isolated"
    SINGLE_USER = "single-user"


class Account(StrEnum):
    """Whom a process runs as. In single-user mode, all of them are the installation's owner."""

    SITE = "site"
    CONSOLE = "console"
    AGENT = "agent"
    SYSTEM = "system"
    DB = "db"
    NGINX = "nginx"
    CLICKHOUSE = "clickhouse"
    OPERATOR = "operator"

    @property
    def user(self) -> str:
        """The OS user in isolated mode."""
        return "root" if self is Account.OPERATOR else f"bulkhead_{self}"


SURFACES = (Account.SITE, Account.CONSOLE, Account.AGENT, Account.SYSTEM)
SERVICE_ACCOUNTS = (*SURFACES, Account.DB, Account.NGINX, Account.CLICKHOUSE)


class Role(StrEnum):
    """A PostgreSQL role. deploy/postgres/privileges/ says what each may do."""

    OWNER = "bulkhead_db"
    SITE = "bulkhead_site"
    CONSOLE = "bulkhead_console"
    AGENT = "bulkhead_agent"
    SYSTEM = "bulkhead_system"
    APPS = "bulkhead_apps"
    STAFF = "bulkhead_staff"
    READER = "bulkhead_reader"
    STAFF_READER = "bulkhead_staff_reader"
    AGENT_READER = "bulkhead_agent_reader"
    REPORTER = "bulkhead_reporter"
    PUBLIC = "bulkhead_public"
    VIEWER = "bulkhead_viewer"
    AGENT_VIEWER = "bulkhead_agent_viewer"
    MASKED = "bulkhead_masked"
    MASKED_STAFF = "bulkhead_masked_staff"
    MASKED_AGENT = "bulkhead_masked_agent"
    MASKED_PROPOSAL = "bulkhead_masked_proposal"
    LIMITED = "bulkhead_limited"
    LIMITED_REPORTER = "bulkhead_limited_reporter"
    BACKUP = "bulkhead_backup"
    #: PostgreSQL's own.
    READ_ALL = "pg_read_all_data"


class Database(StrEnum):
    CONSOLE = "console_db"
    SITE = "site_db"
    BRIDGE = "console_site_db"
    SYSTEM = "system_db"

    @property
    def alias(self) -> str:
        """Its key in `DATABASES`. Third-party apps expect their tables in `default`."""
        return "default" if self is Database.CONSOLE else self.value
