"""Where a credential may be sent."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from apps.core import hints

Address = IPv4Address | IPv6Address

MAX_URL_LENGTH = 2000
_NAT64 = ip_network("64:ff9b::/96")
#: The cloud metadata services that are not link-local.
_METADATA = {ip_address("fd00:ec2::254"), ip_address("100.100.100.200")}


def objection(address: Address, *, allow_private: bool) -> str | None:
    """Why no connection may be made to `address`, if there is a reason."""
    plain = _unwrapped(address)
    if plain.is_link_local or plain.is_multicast or plain.is_unspecified or plain in _METADATA:
        return f"{address} is a link-local or special address, which Bulkhead never calls"
    is_public = plain.is_global and not plain.is_reserved
    if isinstance(plain, IPv6Address) and plain.is_site_local:
        is_public = False
    if is_public or allow_private:
        return None
    option = hints.option("allow_private")
    return f"{address} is a private address, which needs {option}"


def _unwrapped(address: Address) -> Address:
    """An IPv6 address can be another way to write an IPv4 one."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in {"http", "https"} or not parts.hostname or parts.port == 0:
        raise ValueError("give a whole address, such as https://api.example.com/v1")
    if len(url) > MAX_URL_LENGTH or not (url.isascii() and url.isprintable()) or " " in url:
        raise ValueError(f"write it in at most {MAX_URL_LENGTH:,} ASCII characters, with no spaces")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise ValueError("leave out any login, ?query or #fragment; a credential goes in a secret")
    return parts.geturl()


def check_destination(url: str, *, allow_private: bool) -> None:
    """Refuse what the URL alone shows to be wrong. A host name is checked on each connection."""
    parts = urlsplit(url)
    try:
        address = ip_address(parts.hostname or "")
    except ValueError:
        pass
    else:
        if reason := objection(address, allow_private=allow_private):
            raise ValueError(reason)
    if parts.scheme == "http" and not allow_private:
        raise ValueError(
            "http:// would send the credential in the clear. "
            f"Use https://, or {hints.option('allow_private')} for a server on your own network"
        )
