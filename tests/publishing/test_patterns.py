"""How the gate reads a page and a query, held against what other libraries write."""

import csv
import io
from html import escape

from hypothesis import given
from hypothesis import strategies as st
from psycopg import sql

from apps.documents import markdown
from apps.publishing.gate import patterns, search
from apps.publishing.gate.denials import SchemaSnapshot
from apps.tables.personal_data.text import without_figures
from apps.tables.sql_text import AppCode

NO_TABLES = SchemaSnapshot(0, [], AppCode())
#: What may stand on either side of an address or a number.
SETTINGS = [
    "{}",
    "Ask {}.",
    "({})",
    "<{}>",
    "“{}”, 12 times",
    "ask:{};",
    "電話は{}です",
    "1997\n{}\n5",
]
PHONES = [
    "+1##########",
    "+34 6## ### ###",
    "+44 (0)20 7### ####",
    "(1##) 5##-####",
    "4##.###.####",
]
PHONES += [
    "4##-###-####",
    "4##\u2011###\u2011####",
    "01 ## ## ## ##",
    "030-#######",
    "020 7### ####",
]


def examples(text):
    return [each for found in search.search({"it": text}, NO_TABLES) for each in found.examples]


@st.composite
def phones(draw):
    form = draw(st.sampled_from(PHONES))
    return "".join(str(draw(st.integers(0, 9))) if each == "#" else each for each in form)


@given(
    st.from_regex(
        r"[a-f0-9]{1,8}([._+'-][a-z]{1,8})?@([a-z]{1,8}[.-]){0,2}[a-z]+\.[a-z]{2,6}", fullmatch=True
    ).filter(lambda address: len(address) < 60),
    st.sampled_from(SETTINGS),
)
def test_an_address_is_found_wherever_it_stands(address, setting):
    assert examples(setting.format(address)) == [address]


@given(phones(), st.sampled_from(SETTINGS))
def test_a_phone_number_is_found_wherever_it_stands(phone, setting):
    text = setting.format(phone)
    assert examples(text) == [patterns.plain(phone)]
    digits = "".join(filter(str.isdigit, phone))
    assert digits in patterns.numbers(without_figures(patterns.plain(text)))


amounts = st.decimals(-(10**12), 10**12, places=2)
figures = st.one_of(
    amounts.map("{:,}".format),
    amounts.map(str),
    amounts.map(lambda amount: f"{amount:,}".translate(str.maketrans(",.", ".,"))),
    st.integers(0, 10**12).map("{:,}".format),
    st.builds(
        format,
        st.datetimes().map(lambda moment: moment.replace(1900 + moment.year % 50 * 4, 3)),
        st.sampled_from(["%F", "%F %T", "%F %T.%f+02", "%d/%m/%Y", "%d.%m.%Y", "%Y-%m"]),
    ),
)


@given(st.lists(figures, min_size=1, max_size=3), st.sampled_from(["\n", ", ", " and "]))
def test_amounts_and_dates_are_neither_phone_nor_account_numbers(written, between):
    text = between.join(written)
    assert examples(text) == []
    assert list(patterns.numbers(without_figures(text))) == []


texts = st.text("ab <>&\"'=/,;é", min_size=1, max_size=8)


@given(texts, texts, texts)
def test_the_search_sees_the_words_and_titles_of_a_sanitised_page(first, second, title):
    source = f'<p>{escape(first)}<a title="{escape(title)}">{escape(second)}</a></p>'
    assert {first + second, title} <= set(search.text_of_html(markdown.render(source)).split("\n"))


@given(st.lists(st.lists(texts, min_size=1, max_size=3), min_size=1, max_size=3))
def test_the_search_sees_each_cell_of_a_download(rows):
    csv.writer(file := io.StringIO()).writerows(rows)
    assert search.text_of_csv(file.getvalue()).split("\n") == list(map("\t".join, rows))


@given(st.lists(st.text("aB é\"'-/*\n", min_size=1, max_size=5), min_size=1, max_size=3), texts)
def test_a_query_reaches_the_names_that_it_quotes_and_none_in_a_comment(names, comment):
    columns = sql.SQL(", ").join(map(sql.Identifier, names)).as_string()
    reach = NO_TABLES.references(
        f"-- hidden {comment}\nSELECT /* hidden {comment} */ {columns} FROM Crm"
    )
    assert reach.names == {"select", *names, "from", "crm"}
