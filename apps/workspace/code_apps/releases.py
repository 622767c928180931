"""An app as it is asked for, and as it is approved. The loader trusts nothing but these models."""

import hashlib
import keyword
import re
from importlib.util import find_spec
from typing import Annotated, Literal, Self

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from apps.core import hints
from apps.core.configuration import YAML_FAULTS
from apps.core.errors import Refusal, describe_invalid
from apps.core.surfaces import Database

MANIFEST, SCHEMA = "app.yaml", "schema.sql"
MAX_FILES, MAX_CHARACTERS = 200, 1_000_000
MAX_MANIFEST_LENGTH = 4_000
#: A socket's path must hold it.
MAX_NAME_LENGTH = 20
#: The labels of the apps that run beside it, and schemas that are not an app's.
TAKEN = re.compile(r"core|bridge|humanize|public|information_schema|pg_.*|bulkhead(_.*)?")

USE_A_PAGE = "To show internal data, submit a page with a `sql report` block."

SQL_NAME = r"^[a-z_][a-z0-9_]{0,62}$"
_PATH = re.compile(r"(\w[\w.-]{0,99}/){0,8}\w[\w.-]{0,99}", re.ASCII)
_TYPE = (
    r"text|boolean|smallint|integer|bigint|double precision|date|uuid|jsonb"
    r"|timestamp with time zone|numeric(\([0-9]+,[0-9]+\))?|character varying(\([0-9]+\))?"
)
_DEFAULT = (
    r"now\(\)|CURRENT_TIMESTAMP|CURRENT_DATE|gen_random_uuid\(\)|true|false|[0-9]+(\.[0-9]+)?"
    r"|'-?[0-9]+(\.[0-9]+)?'::(integer|bigint|numeric)|'[A-Za-z0-9 _.-]*'::(text|character varying)"
)

Surface = Literal["console", "site"]
SqlName = Annotated[str, Field(pattern=SQL_NAME)]


def require_name(name: str) -> str:
    if not re.fullmatch(rf"[a-z][a-z0-9_]{{0,{MAX_NAME_LENGTH - 1}}}", name):
        raise Refusal(
            f"{name[:100]!r} cannot name an app. Use up to {MAX_NAME_LENGTH} lower-case letters, "
            "digits and underscores, and begin with a letter."
        )
    # A namespace package has no origin, and may be any folder that happens to be in reach.
    module = find_spec(name)
    if keyword.iskeyword(name) or TAKEN.fullmatch(name) or (module and module.origin):
        raise Refusal(f"Python or Bulkhead has a use for the name {name}. Try {name}_app.")
    return name


class ReleasePart(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class AppManifest(ReleasePart):
    title: Annotated[str, Field(min_length=1, max_length=80, pattern=r"^[^\x00-\x1f]*$")]
    surface: Surface
    #: The one database that its models live in.
    database: Database

    @model_validator(mode="after")
    def _within_reach(self) -> Self:
        if self.surface == "console" and self.database is not Database.CONSOLE:
            raise Refusal("A Console app's database is console_db.")
        if self.surface == "site" and self.database not in (Database.SITE, Database.BRIDGE):
            raise Refusal(
                f"The public site cannot reach {self.database}, so a site app's database is "
                f"site_db or console_site_db. {USE_A_PAGE}"
            )
        return self


class Bundle(ReleasePart):
    """All that a request to deploy holds."""

    name: Annotated[str, AfterValidator(require_name)]
    #: Text by its path in the app's folder.
    files: dict[str, Annotated[str, Field(pattern=r"^[^\x00]*$")]]

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        require_size(len(self.files), sum(map(len, self.files.values())))
        for path in self.files:
            if not _PATH.fullmatch(path) or any(each.startswith(f"{path}/") for each in self.files):
                raise Refusal(f"Rename {path[:100]!a}, with letters, digits, dots, - and _.")
            if path.endswith((".pyc", ".so")):
                raise Refusal(f"{path} is compiled code, which nobody can review. Remove it.")
        for needed in (MANIFEST, "urls.py"):
            if needed not in self.files:
                start = hints.command("app new")
                raise Refusal(f"apps/{self.name} has no {needed}. Start with {start}.")
        return self

    def read_manifest(self) -> AppManifest:
        if len(self.files[MANIFEST]) > MAX_MANIFEST_LENGTH:
            raise Refusal(f"{MANIFEST} has at most {MAX_MANIFEST_LENGTH:,} characters. Shorten it.")
        try:
            return AppManifest.model_validate(yaml.load(self.files[MANIFEST], yaml.BaseLoader))
        except ValidationError as error:
            raise Refusal(f"{MANIFEST} is not valid: {describe_invalid(error)}") from None
        except YAML_FAULTS as error:
            raise Refusal(f"{MANIFEST} is not valid YAML: {error}") from None


def require_size(files: int, characters: int) -> None:
    if files > MAX_FILES or characters > MAX_CHARACTERS:
        raise Refusal(f"An app has at most {MAX_FILES} files and {MAX_CHARACTERS:,} characters.")


class SiteColumn(ReleasePart):
    """The patterns are what keeps the agent's SQL from the superuser, who makes the table."""

    name: SqlName
    type: Annotated[str, Field(pattern=f"^({_TYPE})$")]
    not_null: bool
    default: Annotated[str, Field(pattern=f"^({_DEFAULT})$")] | None

    @property
    def definition(self) -> str:
        default = f" DEFAULT {self.default}" if self.default else ""
        return f"{self.type}{' NOT NULL' * self.not_null}{default}"


class SiteTable(ReleasePart):
    name: SqlName
    columns: list[SiteColumn]
    key: list[SqlName]


class Release(Bundle):
    manifest: AppManifest
    #: Of a site app. A Console app's tables are ordinary app tables.
    tables: list[SiteTable] = []

    @model_validator(mode="after")
    def _tables_are_the_sites(self) -> Self:
        if self.tables and self.manifest.surface != "site":
            raise ValueError("only a site app declares tables")
        return self

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]

    @property
    def schema_name(self) -> str:
        return self.name if self.manifest.surface == "console" else f"app_{self.name}"
