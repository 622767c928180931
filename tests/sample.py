"""A made-up trading company as three CSV files, with the answers worked out apart from SQL."""

import csv
import random
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

ROWS = {"customers": 90, "orders": 800, "order_details": 2000}
CITIES = {"Mexico": "Mérida", "Germany": "Münster", "USA": "Boise", "Brazil": "São Paulo"}
FIRST_NAMES = ["Ana", "Maria", "Thomas", "José", "Hanna", "Peter", "Laura", "David", "Elena"]
LAST_NAMES = ["García", "Müller", "Smith", "Silva", "Brown", "Schmidt", "López", "Jones", "Costa"]


@dataclass
class Sample:
    folder: Path
    freight: Decimal
    #: The country that bought most, and for how much.
    best: tuple[str, Decimal]


def write(folder):
    chance = random.Random(7)
    customers = [_customer(number, chance) for number in range(ROWS["customers"])]
    orders = [
        {
            "order_id": 1000 + number,
            "customer_id": chance.choice(customers)["customer_id"],
            "order_date": date(2024, 1, 1) + timedelta(days=number // 2),
            "freight": Decimal(chance.randrange(10, 30000)) / 100,
        }
        for number in range(ROWS["orders"])
    ]
    details = [
        {
            "order_id": chance.choice(orders)["order_id"],
            "unit_price": Decimal(chance.randrange(200, 9000)) / 100,
            "quantity": chance.randrange(1, 60),
            "discount": Decimal(chance.choice(["0", "0", "0.05", "0.15"])),
        }
        for _ in range(ROWS["order_details"])
    ]
    for name, rows in zip(ROWS, (customers, orders, details), strict=True):
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)

    country = {each["customer_id"]: each["country"] for each in customers}
    country |= {each["order_id"]: country[each["customer_id"]] for each in orders}
    revenue = Counter()
    for line in details:
        price = line["unit_price"] * line["quantity"]
        revenue[country[line["order_id"]]] += price * (1 - line["discount"])
    [(best, amount)] = revenue.most_common(1)
    freight = sum(each["freight"] for each in orders)
    return Sample(folder, freight, (best, amount.quantize(Decimal("0.01"), ROUND_HALF_UP)))


def _customer(number, chance):
    country = chance.choice(list(CITIES))
    return {
        "customer_id": f"C{number:03}X",
        "company_name": f"{chance.choice(['North', 'Harbour', 'Old Mill'])} Foods, no. {number}",
        "contact_name": f"{chance.choice(FIRST_NAMES)} {chance.choice(LAST_NAMES)}",
        "city": CITIES[country],
        # The first ten begin with a zero, which an import must keep.
        "postal_code": f"{number * 1000 + 21:05}",
        "country": country,
        "phone": f"+49 30 {chance.randrange(10**6, 10**7)}",
    }
