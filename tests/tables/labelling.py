from apps.core.actors import OPERATOR
from apps.tables import catalog, connections, labels, screening
from apps.tables.names import ColumnName, TableName


def described(table):
    screening.screen()
    with connections.reading() as connection:
        return catalog.table(connection, TableName.parse(table))


def labels_of(table):
    """After screening, the label of each column that is not internal."""
    return {each.name: each.label for each in described(table).columns if each.label != "internal"}


def column(name):
    name = ColumnName.parse(name)
    return described(str(name.table)).column(name.name)


def decide(name, label):
    labels.set_to(ColumnName.parse(name), labels.Label(label), by=OPERATOR)
