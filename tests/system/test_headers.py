"""Which headers pass, and who the Console says is calling."""

from hypothesis import given
from hypothesis import strategies as st

from apps.connectors import client
from apps.core.actors import AGENT, Actor, StaffRole
from apps.system.api.protocol import Caller, Surface
from apps.system.proxy import headers
from apps.system.proxy.scrubbing import Scrubber
from tests.strategies import made_of

STEERING = [
    *("authorization", "cookie", "host", "range", "content-length", "transfer-encoding"),
    *("x-http-method-override", "x-forwarded-host", "proxy-authorization", "bulkhead-actor"),
]
ORDINARY = ["accept", "content-type", "hosted-by", "ranger", "x-request-id", "openai-beta"]
SPELLINGS = [str.lower, str.upper, str.title, lambda name: name.replace("-", "_")]
NAMES = st.lists(st.tuples(st.sampled_from(STEERING + ORDINARY), st.sampled_from(SPELLINGS)))


@given(NAMES)
def test_no_spelling_of_a_steering_header_goes_up_and_all_others_do(names):
    given = [(spell(name).encode(), name.encode()) for name, spell in names]
    assert headers.for_upstream(given, {}) == [p for p in given if p[1].decode() in ORDINARY]


@given(st.lists(st.tuples(*[made_of("X-", "Bulkhead-", "hunter22", "HUNTER22", "a", least=1)] * 2)))
def test_no_header_comes_back_with_the_secret_or_as_one_of_the_services_own(pairs):
    given = [(name.encode(), value.encode()) for name, value in pairs]
    returned = headers.for_caller([*given, (b"ETag", b"7")], Scrubber(["hunter22"]))
    assert returned[-1] == (b"etag", b"7")
    assert "hunter22" not in str(returned).lower()
    assert not any(name.startswith(b"bulkhead-") for name, _ in returned)


@given(st.text("a:%20 é\n/", min_size=1), st.sampled_from(StaffRole))
def test_the_service_reads_the_actor_that_the_client_names(name, rank):
    (claim,) = client.identity(Actor(name, rank)).values()
    assert Caller.on(Surface.CONSOLE, claim).actor == Actor(name, rank)
    assert Caller.on(Surface.AGENT, claim).actor == AGENT
