from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from apps.core.configuration import Configuration
from apps.core.errors import Refusal

VALUES = ["8080", "0x1F90", "2026-13-45", "no", "~", "::", "Asia/Tokyo", "[1, {}]", "*a", "'", "é"]
VALUES += [
    "{retention: {cron_days: always}}",
    "{url: 'sqlite:////a b'}",
    "{name: 1e3}",
    '"\\U7fffffff"',
]


@given(
    st.dictionaries(
        st.sampled_from(list(Configuration.model_fields)), st.sampled_from(VALUES), max_size=2
    )
)
def test_a_file_is_refused_or_means_the_same_once_it_is_written_again(tmp_path_factory, lines):
    file = tmp_path_factory.getbasetemp() / "bulkhead.yaml"
    file.write_text("".join(f"{k}: {v}\n" for k, v in ({"mode": "isolated"} | lines).items()))
    config = None
    with suppress(Refusal):
        config = Configuration.read(file)
    if config:
        file.write_text(config.as_yaml())
        assert Configuration.read(file) == config
