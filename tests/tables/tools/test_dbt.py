import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.programs import need
from tests.tables.labelling import decide, labels_of

ORDERS = """
    CREATE TABLE crm.orders (id int PRIMARY KEY, country text, amount int, buyer text);
    INSERT INTO crm.orders VALUES (1, 'Peru', 10, 'quince'), (2, 'Norway', 20, 'medlar')
"""
MORE_ORDERS = """
    UPDATE crm.orders SET amount = 30 WHERE id = 2;
    INSERT INTO crm.orders VALUES (3, 'Peru', 5, 'sapote')
"""


@pytest.fixture
def dbt(run, tmp_path):
    run(ORDERS)
    decide("crm.orders.buyer", "confidential")
    project = shutil.copytree(Path(__file__).with_name("dbt_project"), tmp_path / "project")

    def dbt(*arguments):
        environment = os.environ | {"DO_NOT_TRACK": "1"}
        done = subprocess.run(
            [need("dbt"), *arguments], cwd=project, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return dbt


def test_a_first_and_a_second_build_work_and_are_undone(dbt, run, undone_afterwards):
    with undone_afterwards():
        dbt("build")
        assert run("TABLE marts.totals ORDER BY 1") == [("North", 20), ("South", 10)]
        assert run("TABLE marts.large_regions") == []
        run(MORE_ORDERS)
        decide("marts.totals.amount", "restricted")

        dbt("build")

        assert run("TABLE marts.totals ORDER BY 1") == [("North", 30), ("South", 15)]
        assert run("TABLE marts.large_regions") == [("North",)]
        assert run("SELECT id, amount FROM marts.order_log ORDER BY 1") == [
            (1, 10),
            (2, 30),
            (3, 5),
        ]
        versions = "SELECT amount, dbt_valid_to IS NULL FROM marts.order_versions WHERE id = 2"
        assert sorted(run(versions)) == [(20, False), (30, True)]
        assert labels_of("marts.totals") == {"amount": "restricted", "region": "unlabelled"}
        assert "buyer" in labels_of("marts.order_log").keys() & labels_of("marts.order_versions")


def test_rebuilding_is_undone_to_the_build_before(dbt, run, undone_afterwards):
    dbt("build")
    run(MORE_ORDERS)
    with undone_afterwards():
        dbt("build", "--vars", "{detail: country}")
        assert run("SELECT country FROM marts.order_log ORDER BY id")[1:] == [
            ("Norway",),
            ("Peru",),
        ]
        dbt("build", "--full-refresh")
        assert run("SELECT buyer FROM marts.order_log WHERE id = 1") == [("quince",)]
    assert "buyer" in labels_of("marts.order_log")
