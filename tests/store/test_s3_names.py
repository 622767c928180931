from hypothesis import given
from hypothesis import strategies as st

from apps.store.backends.base import KEY_BYTES
from apps.store.backends.s3 import PREFIX_BYTES, SEGMENT, key_of, name_of

# Each ending may fall on either side of the place where a name is cut into folders.
stems = st.sampled_from(["", "x" * (SEGMENT - 2), "/" * (SEGMENT // 2 - 1), "/" * (KEY_BYTES - 16)])
endings = st.text(st.sampled_from("a/.+\\") | st.characters(codec="utf-8"), min_size=1, max_size=4)


def test_names_keep_the_order_of_every_character():
    characters = [chr(code) for code in (*range(1, 0x900), 0xFFFF, 0x10000, 0x10FFFF)]
    ordered = ["x" * 199 + character for character in characters]

    names = [name_of(key) for key in ordered]

    assert names == sorted(names)
    assert [key_of(name) for name in names] == ordered


@given(stems, endings, endings)
def test_names_sort_and_start_as_their_keys_do_and_fit_any_server(stem, one, other):
    key, name, rival = stem + one, name_of(stem + one), name_of(stem + other)

    assert key_of(name) == key
    assert (name < rival, name.startswith(rival)) == (one < other, one.startswith(other))
    assert name.startswith(name_of(stem))
    assert not name.startswith(f"{rival}/")
    assert len(name.encode()) + PREFIX_BYTES <= 1024
    assert all(part not in ("", ".", "..") and len(part) <= 255 for part in name.split("/"))


@given(st.text(st.sampled_from("ab0Z!.=^{}~+/ é"), max_size=6))
def test_object_is_a_key_only_if_the_store_would_have_named_it_so(name):
    key = key_of(name)

    assert key is None or name_of(key) == name
