"""The documents by which a client finds its way from /mcp to the consent (RFC 9728 and 8414)."""

from urllib.parse import urlsplit

from django.conf import settings
from django.urls import reverse

from apps.console.oauth.models import AUTH_METHODS, GRANT_TYPES, SCOPE


def mcp_url() -> str:
    return f"{settings.CONSOLE_URL}/mcp"


def is_mcp_url(resource: str) -> bool:
    """The scheme and the host may be in any case."""
    given, path = resource.removesuffix("/"), urlsplit(mcp_url()).path
    return given.lower() == mcp_url().lower() and given.endswith(path)


def protected_resource() -> dict[str, object]:
    return {
        "resource": mcp_url(),
        "resource_name": "Bulkhead",
        "authorization_servers": [settings.CONSOLE_URL],
        "bearer_methods_supported": ["header"],
        "scopes_supported": [SCOPE],
    }


def authorization_server() -> dict[str, object]:
    return {
        "issuer": settings.CONSOLE_URL,
        "authorization_endpoint": settings.CONSOLE_URL + reverse("oauth:authorize"),
        "token_endpoint": settings.CONSOLE_URL + reverse("oauth:token"),
        "registration_endpoint": settings.CONSOLE_URL + reverse("oauth:register"),
        "revocation_endpoint": settings.CONSOLE_URL + reverse("oauth:revoke"),
        "scopes_supported": [SCOPE],
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
        "authorization_response_iss_parameter_supported": True,
        "client_id_metadata_document_supported": True,
    }
