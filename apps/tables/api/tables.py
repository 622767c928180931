from typing import Annotated, Literal

from ninja import Router
from pydantic import Field

from apps.api.bodies import Output
from apps.api.calls import ApiRequest
from apps.tables import catalog, details, queries
from apps.tables.catalog import Label
from apps.tables.details import TableDetails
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


class DescribedTable(TableDetails, ListedTable):
    columns: list[Column]
    key: list[str]


@router.get("/tables", response=TableList, summary="List the tables and views")
def list_tables(request: ApiRequest) -> TableList:
    found = queries.list_tables(by=request.actor)
    return TableList.model_validate({"tables": [_facts(t) for t in found if not t.is_partition]})


@router.get("/tables/{table}", response=DescribedTable, summary="Describe a table")
def describe_table(request: ApiRequest, table: TablePath) -> DescribedTable:
    found = queries.describe_table(TableName.parse(table), by=request.actor)
    [more] = details.of([found], by=request.actor)
    return DescribedTable.model_validate(_facts(found) | dict(more))


def _facts(table: catalog.Table) -> dict[str, object]:
    return dict(table) | {"table": str(table.name)}
