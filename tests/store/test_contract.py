"""What every backend does alike."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import SecretStr

from apps.store import StorageProvider, Unavailable, Unstorable
from apps.store.backends.base import KEY_BYTES, VALUE_BYTES

AWKWARD_KEYS = [
    *("a", "a/", "a/b", "a//b", "/a", ".", "..", "a/../b", " ", "a ", "a+b", "a%20b", "a?b#c"),
    *("A", "a\\b", "'; DROP TABLE kv; --", "a\nb", "\x01", "\x7f", "1", "01", "1.0", "%s"),
    *("\u00e9", "e\u0301", "\uffff", "\U0001f600", "\U0010ffff", "\U0010ffff" * 100),
    *("x" * 199, "x" * 200, "x" * 201, "x" * KEY_BYTES, "/" * KEY_BYTES),
]


def test_set_overwrites_and_a_missing_key_is_no_error(store):
    assert store.get("sessions:a") is None
    store.delete("sessions:a")
    store.set("sessions:a", "one")
    store.set("sessions:a", "")
    assert (store.get("sessions:a"), store.has("sessions:a")) == ("", True)
    assert not store.has("sessions:")
    store.delete("sessions:a")
    assert (store.get("sessions:a"), store.list()) == (None, [])


def test_awkward_keys_stay_apart_and_sort_by_code_point(store):
    store.set_many({key: key for key in AWKWARD_KEYS})
    assert list(store.items()) == [(key, key) for key in sorted(AWKWARD_KEYS)]
    assert list(store.keys(page=3)) == sorted(AWKWARD_KEYS)
    for key in AWKWARD_KEYS:
        assert store.list(key) == sorted(each for each in AWKWARD_KEYS if each.startswith(key))
    assert store.list(".", after="a") == []


def test_prefix_is_literal(store):
    keys = ["a_b", "axb", "a%b", "a\\b", "a\\_b", "A_b", "a*b", "a[x]b"]
    store.set_many(dict.fromkeys(keys, "v"))
    found = {prefix: store.list(prefix) for prefix in ("a_", "a%", "a\\", "A", "a*", "a[x]", "%")}
    assert found == {
        "a_": ["a_b"],
        "a%": ["a%b"],
        "a\\": ["a\\_b", "a\\b"],
        "A": ["A_b"],
        "a*": ["a*b"],
        "a[x]": ["a[x]b"],
        "%": [],
    }


def test_values_come_back_exactly(store):
    texts = [" a\r\n", "\ufeffa", "007", "1e3", "NULL", "{a,b}", '\\u0000"', "👩‍👩‍👧", "x" * 9000]
    values = {f"exec:{number}": text for number, text in enumerate(texts)}
    store.set_many(values)
    assert {key: store.get(key) for key in values} == values
    assert store.get_many([*values, "exec:missing"]) == values


def test_ten_megabytes_come_back_exactly(store):
    value = "😀 text" * 1_111_112
    store.set("exec:large", value)
    assert list(store.items()) == [("exec:large", value)]


def test_what_one_backend_cannot_hold_is_refused_by_all(store):
    for key, value, reason in [
        ("a\0b", "v", "key has a NUL"),
        ("k", "a\0b", "value has a NUL"),
        ("", "v", "cannot be empty"),
        ("é" * 201, "v", "402 bytes, and the limit is 400"),
        ("k", "x" * (VALUE_BYTES + 1), "the limit is 16,777,216"),
        ("k", "\ud800", "not Unicode"),
        ("\udcff", "v", "not Unicode"),
        ("k", b"v", "must be a string"),
        ("k", None, "must be a string"),
        ("k", SecretStr("v"), "must be a string"),
        (1, "v", "must be a string"),
    ]:
        with pytest.raises(Unstorable, match=reason):
            store.set(key, value)
        with pytest.raises(Unstorable, match=reason):
            store.set_many({"fine": "v", key: value})
    for call in (store.get, store.delete, store.list):
        with pytest.raises(Unstorable, match="NUL"):
            call("a\0")
    assert store.list() == []


def test_more_keys_than_a_page_are_listed_and_cleared(store):
    keys = [f"cron:{number:04}" for number in range(1050)]
    store.set_many(dict.fromkeys([*keys, "cron;", "audit:a"], "v"))
    assert store.list("cron:") == keys
    assert store.list("cron:", after=keys[998], limit=3) == keys[999:1002]
    assert store.usage("cron:").keys == 1050
    for key in store.keys("cron:000", page=4):
        store.delete(key)
    assert store.list("cron:", limit=1) == [keys[10]]
    store.clear()
    assert store.list() == []


def test_compare_and_set_writes_only_over_the_expected_value(store):
    steps = [("x", "a"), (None, ""), (None, "b"), ("x", None), ("", "c"), ("c", "c"), ("c", None)]
    outcomes = [(store.compare_and_set("k", *step), store.get("k")) for step in steps]
    assert outcomes == [
        (False, None),
        (True, ""),
        (False, ""),
        (False, ""),
        (True, "c"),
        (True, "c"),
        (True, None),
    ]


def test_threads_that_share_a_store_lose_no_update(store):
    def count(_):
        while not store.compare_and_set("n", held := store.get("n"), str(int(held or 0) + 1)):
            pass

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(12)))
    assert store.get("n") == "12"


def test_async_twins_do_the_same(store):
    async def use():
        await asyncio.gather(store.aset("a", "1"), store.aset_many(dict.fromkeys("bcd", "2")))
        assert await store.acompare_and_set("b", "2", "3")
        await store.adelete("c")
        await store.adelete_many(["d"])
        assert [await store.aget("a"), await store.ahas("c")] == ["1", False]
        assert await store.alist() == [key async for key in store.akeys()] == ["a", "b"]
        items = {key: value async for key, value in store.aitems()}
        assert items == await store.aget_many(["a", "b"]) == {"a": "1", "b": "3"}
        await store.aclear()
        assert await store.ausage() == (0, 0)
        await store.aclose()

    asyncio.run(use())
    with pytest.raises(Unavailable, match="closed"):
        store.get("a")


def test_every_method_has_an_async_twin():
    names = {name for name in vars(StorageProvider) if not name.startswith("_")}
    plain = {name for name in names if not name.startswith("a")}
    assert names - plain == {f"a{name}" for name in plain}
