from django.urls import path, re_path

from apps.console.oauth import endpoints, views

app_name = "oauth"
urlpatterns = [
    # Clients look for each document both with and without the path of the resource.
    re_path(
        r"^\.well-known/oauth-protected-resource(?:/mcp)?/?$",
        endpoints.protected_resource,
        name="resource_metadata",
    ),
    *(
        re_path(rf"^{where}/?$", endpoints.authorization_server, name="server_metadata")
        for name in ("oauth-authorization-server", "openid-configuration")
        for where in (rf"\.well-known/{name}(?:/mcp)?", rf"mcp/\.well-known/{name}")
    ),
    path("oauth/authorize", views.authorize, name="authorize"),
    path("oauth/register", endpoints.register, name="register"),
    path("oauth/revoke", endpoints.revoke, name="revoke"),
    path("oauth/token", endpoints.token, name="token"),
    path("agent/connect/", views.connect, name="connect"),
]
