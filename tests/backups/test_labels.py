"""A restore brings back no column more open than it has been since, or than it looks."""

from apps.backups import single_table
from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.core.surfaces import Role
from apps.tables import connections, erasing, trash
from apps.tables.names import TableName
from tests.tables.labelling import decide, labels_of

IBAN = "DE89370400440532013000"


def test_a_backup_that_is_older_than_a_label_does_not_lower_it(run, home, back_up, login):
    run("CREATE TABLE crm.gone (n int, m int); INSERT INTO crm.gone VALUES (7, 1)")
    run("CREATE TABLE crm.kept (renamed int, scrubbed int, m int, ref text)")
    run(f"INSERT INTO crm.kept VALUES (7, 7, 1, '{IBAN}')")
    # As in a backup from before there was a detector.
    login(Role.OWNER).execute("DELETE FROM bulkhead.evidence")
    path = back_up()

    run("ALTER TABLE crm.kept RENAME renamed TO other; ALTER TABLE crm.kept RENAME TO moved")
    decide("crm.moved.other", "restricted")
    decide("crm.moved.scrubbed", "confidential")
    run("UPDATE crm.moved SET scrubbed = 0, ref = NULL")
    decide("crm.moved.scrubbed", "public")
    decide("crm.gone.n", "confidential")
    trash.drop_table(TableName("crm", "gone"), by=OPERATOR)
    with connections.reading() as connection:
        [entry] = trash.entries(connection)
    erasing.erase_trashed(entry.id, by=OPERATOR, confirm=agreed)

    gone = single_table.restore_table(path, "crm.gone", by=OPERATOR, home=home)
    assert labels_of(gone.table) == {"n": "confidential"}
    assert gone.notes == ["n is confidential, as it has been labelled since the backup was made."]
    kept = single_table.restore_table(path, "crm.kept", by=OPERATOR, home=home)
    assert labels_of(kept.table) == {
        "renamed": "restricted",
        "scrubbed": "confidential",
        "ref": "confidential",
    }
