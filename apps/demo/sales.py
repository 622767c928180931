"""A year of an imaginary wholesaler's sales. The seed is fixed, so every demo is the same."""

import random
from datetime import date, timedelta
from decimal import Decimal
from itertools import product

Row = dict[str, object]

YEAR = 2025
ORDERS = 2400
#: With each country's share of the customers.
COUNTRIES = {"Germany": 9, "France": 7, "Spain": 5, "Poland": 4, "Sweden": 3, "Portugal": 2}
PRICES = {"Coffee": "18.50", "Tea": "11.20", "Cocoa": "14.75", "Honey": "8.90", "Spices": "6.40"}
_PLACES = ("Harbour", "Hilltop", "Lantern", "Meadow", "Old Town", "Orchard", "River", "Station")
_TRADES = ("Bakery", "Bistro", "Cafe", "Canteen", "Deli", "Grocers", "Hotel", "Kitchen", "Market")


def tables() -> dict[str, list[Row]]:
    """The rows of each table. Both have the key `id`."""
    chance = random.Random(YEAR)
    names = [" ".join(words) for words in product(_PLACES, _TRADES)]
    chance.shuffle(names)
    days = sorted(_day(chance) for _ in range(ORDERS))
    return {
        "customers": [_customer(chance, number, name) for number, name in enumerate(names, 1)],
        "orders": [_order(chance, number, day, len(names)) for number, day in enumerate(days, 1)],
    }


def _customer(chance: random.Random, number: int, name: str) -> Row:
    return {
        "id": number,
        "name": name,
        "country": chance.choices(list(COUNTRIES), list(COUNTRIES.values()))[0],
        "email": f"orders@{name.lower().replace(' ', '-')}.example",
    }


def _day(chance: random.Random) -> date:
    """Business grows through the year."""
    return date(YEAR, 1, 1) + timedelta(int(365 * chance.random() ** 0.8))


def _order(chance: random.Random, number: int, day: date, customers: int) -> Row:
    goods, quantity = chance.choice(list(PRICES)), chance.randint(1, 40)
    return {
        "id": number,
        "customer_id": chance.randint(1, customers),
        "ordered_on": day,
        "product": goods,
        "quantity": quantity,
        "amount": quantity * Decimal(PRICES[goods]),
    }
