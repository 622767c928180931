"""The options that say how to list an API's records. Most APIs need none."""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic_core import from_json, to_json

from apps.core import hints, inputs
from apps.core.errors import InvalidInput
from apps.core.inputs import Display
from apps.system.api.protocol import SystemMessage

MAX_BODY_CHARACTERS = 100_000


def _check_body(body: str) -> str:
    with suppress(ValueError):
        if isinstance(from_json(body, allow_inf_nan=False), dict):
            return body
    raise ValueError('give a JSON object, such as {"page_size": 100}')


Body = Annotated[str, Field(max_length=MAX_BODY_CHARACTERS), AfterValidator(_check_body)]
Method = Annotated[Literal["GET", "POST"], BeforeValidator(lambda method: str(method).upper())]
FieldName = Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x1f]*$")]


class Paging(SystemMessage):
    """Titles and descriptions are shown in forms, in `--help` and to the agent."""

    method: Method | None = Field(None, title="Method", description="With a body, it is POST.")
    body: Annotated[Body | None, Display(metavar="JSON", is_multiline=True)] = Field(
        None,
        title="Request body",
        description="A JSON object, for an API that lists by POST. The cursor is added to it.",
    )
    records: FieldName | None = Field(
        None,
        title="List of records",
        description="Its field, as data.items, if the reply has several lists.",
    )
    next: FieldName | None = Field(
        None,
        title="Next page's field",
        description="The field or header with the next page's address or cursor.",
    )
    cursor_parameter: FieldName | None = Field(
        None, title="Cursor parameter", description="The parameter that takes the cursor."
    )
    page_parameter: FieldName | None = Field(
        None, title="Page parameter", description="The parameter that takes a page's number."
    )
    offset_parameter: FieldName | None = Field(
        None,
        title="Offset parameter",
        description="The parameter that takes how many records to skip.",
    )
    ignore: Annotated[tuple[FieldName, ...], Display(metavar="FIELD")] = Field(
        (),
        max_length=100,
        title="Fields to ignore",
        description="Fields or headers of the reply that say nothing about further pages.",
    )
    one_page: bool = Field(
        False,
        title="First page only",
        description="Read the first page alone, even if there are more.",
    )
    max_pages: int = Field(
        10_000,
        ge=1,
        le=1_000_000,
        title="Most pages",
        description="Refuse if there are more pages than this (10,000).",
    )

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        cursor = self.next or self.cursor_parameter
        if sum(map(bool, (cursor, self.page_parameter, self.offset_parameter, self.one_page))) > 1:
            ways = map(hints.option, ("next", "page_parameter", "offset_parameter", "one_page"))
            raise ValueError(f"Give only one of {', '.join(ways)}")
        if self.body and self.method == "GET":
            either = f"{hints.option('method')} or {hints.option('body')}"
            raise ValueError(f"A GET has no body, so leave out {either}")
        return self

    @property
    def verb(self) -> str:
        return self.method or ("POST" if self.body else "GET")


def parse_paging(given: dict[str, Any] | None) -> Paging:
    """From a JSON object, whose `body` may be an object too."""
    given = dict(given or {})
    if unknown := given.keys() - Paging.model_fields.keys():
        takes = f"It takes {', '.join(Paging.model_fields)}."
        raise InvalidInput(f"Paging has no {min(unknown)[:100]!r}. {takes}", field="paging")
    if isinstance(given.get("body"), dict):
        given["body"] = to_json(given["body"]).decode()
    return inputs.build(Paging, given)
