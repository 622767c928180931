"""Where a connector may point. No address here is ever connected to."""

from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from urllib.parse import urlsplit

import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from apps.system.api import addresses
from apps.system.api.connectors import Connector
from tests.strategies import made_of


def objections(address):
    return [bool(addresses.objection(ip_address(address), allow_private=x)) for x in (False, True)]


def test_private_addresses_take_permission():
    for address in [
        "127.0.0.1",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "100.64.0.1",
        "::1",
        "fc00::1",
        "fec0::1",
        "::127.0.0.1",
        "::ffff:127.0.0.1",
        "64:ff9b::10.0.0.1",
        "2002:a00:1::",
    ]:
        assert objections(address) == [True, False], address


def test_link_local_and_special_addresses_are_always_refused():
    for address in [
        "169.254.1.1",
        "::ffff:169.254.1.1",
        "fe80::1",
        "fd00:ec2::254",
        "0.0.0.0",
        "224.0.0.1",
    ]:
        assert objections(address) == [True, True], address


def test_public_addresses_pass():
    for address in ("93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"):
        assert objections(address) == [False, False], address


@pytest.mark.parametrize(
    ("rules", "fault"),
    [
        ({"url": "api.example.com"}, "whole address"),
        ({"url": "file:///etc/passwd"}, "whole address"),
        ({"url": "https://ana:hunter22@example.com"}, "goes in a secret"),
        ({"url": "https://example.com/?key=1"}, "goes in a secret"),
        ({"url": "http://example.com"}, "in the clear"),
        ({"url": "https://127.0.0.1"}, "--allow-private"),
        ({"surfaces": ["site"]}, "surfaces"),
        ({"methods": ["TRACE"]}, "methods"),
        ({"paths": ["/a/**/b"]}, "whole segment"),
        ({"name": "../x"}, "letters"),
    ],
)
def test_a_wrong_connector_is_refused(rules, fault):
    with pytest.raises(ValidationError, match=fault) as caught:
        Connector(**{"name": "a", "url": "https://example.com", "secret": "a"} | rules)
    assert "hunter22" not in str(caught.value)


@given(
    st.ip_addresses(v=4),
    st.sampled_from([(0xFFFF << 32, 0), (0x64FF9B << 96, 0), (0x2002 << 112, 80)]),
)
def test_an_ipv4_address_is_judged_the_same_inside_an_ipv6_one(address, wrapping):
    prefix, shift = wrapping
    assert objections(IPv6Address(prefix | int(address) << shift)) == objections(address)


@given(
    st.sampled_from(["https://", "HTTPS://", "http://", "https:", " https://"]),
    made_of(
        "api", ".", "example", ":", "443", "0", "[", "::1", "]", "@", "é", "\t", least=1, most=4
    ),
    made_of("/", "v1", "?", "#", " ", "%20", most=3),
)
def test_any_url_is_refused_or_can_be_put_in_a_request(scheme, host, path):
    with suppress(ValidationError):
        connector = Connector(name="a", secret="a", url=scheme + host + path, allow_private=True)
        parts = urlsplit(connector.url)
        assert (parts.username, parts.query, parts.fragment) == (None, "", "")
        assert parts.port != 0
        h11.Request(method="GET", target=f"{parts.path}/", headers=[("host", parts.netloc)])
        assert connector.changed() == connector
