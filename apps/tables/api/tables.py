from typing import Annotated, Literal, Self

from ninja import Router
from pydantic import Field

from apps.api.bodies import Output
from apps.api.calls import ApiRequest
from apps.tables import catalog, queries
from apps.tables.catalog import Label
from apps.tables.names import TableName

router = Router(tags=["Tables"])

TablePath = Annotated[str, Field(description="APP.NAME, such as crm.customers.")]


class ListedTable(Output):
    table: str
    kind: Literal["table", "view", "materialized view"]
    estimated_rows: int | None


class TableList(Output):
    tables: list[ListedTable]


class Column(Output):
    name: str
    type: str
    label: Label | None = Field(description="Null in a view.")
    not_null: bool
    has_default: bool
    is_computed: bool = Field(description="It cannot be given a value.")
    members: list[str] = Field(description="An enum's values.")


class Reference(Output):
    columns: list[str]
    target: str
    target_columns: list[str]


class DescribedTable(ListedTable):
    columns: list[Column]
    key: list[str]
    references: list[Reference]

    @classmethod
    def of(cls, table: catalog.Table) -> Self:
        own = (key for key in table.foreign_keys if key.source == table.name)
        references = [dict(key) | {"target": str(key.target)} for key in own]
        return cls.model_validate(_facts(table) | {"references": references})


@router.get("/tables", response=TableList, summary="List the tables and views")
def list_tables(request: ApiRequest) -> TableList:
    found = queries.list_tables(by=request.actor)
    return TableList.model_validate({"tables": [_facts(t) for t in found if not t.is_partition]})


@router.get("/tables/{table}", response=DescribedTable, summary="Describe a table")
def describe_table(request: ApiRequest, table: TablePath) -> DescribedTable:
    return DescribedTable.of(queries.describe_table(TableName.parse(table), by=request.actor))


def _facts(table: catalog.Table) -> dict[str, object]:
    return dict(table) | {"table": str(table.name)}
