"""The API's words for the options and jobs that messages name."""

from apps.api.limits import PREFIX
from apps.core.hints import Hints
from apps.core.jsonable import dumps

#: The route that does a command's job. `{}` is the command's first argument.
ROUTES = {
    "approve": "POST requests/{}/approve",
    "changes": "GET changes",
    "diff": "GET changes/{}/diff",
    "page list": "GET pages",
    "page publish": "POST pages/publish",
    "page refresh": "POST pages/{}/refresh",
    "page history": "GET pages/{}/revisions",
    "page rollback": "POST pages/{}/rollback",
    "page source": "GET pages/{}/source",
    "page submit": "POST pages/submit",
    "page unpublish": "POST pages/{}/unpublish",
    "reject": "POST requests/{}/reject",
    "requests list": "GET requests",
    "requests show": "GET requests/{}",
    "sql": "POST sql",
    "table describe": "GET tables/{}",
    "table import": "POST imports",
    "table list": "GET tables",
    "undo": "POST changes/{}/undo",
}
_SINGULAR = {"type": "types"}


class ApiHints(Hints):
    def option(self, name: str, value: object = None) -> str:
        name = _SINGULAR.get(name, name).replace("-", "_")
        return f"`{name}`" if value is None else f"`{name}: {dumps(value)}`"

    def command(self, name: str, *arguments: object) -> str:
        if name not in ROUTES:
            return f"the operator's {super().command(name, *arguments)}"
        method, path = ROUTES[name].split()
        return f"`{method} {PREFIX}{path.format(*arguments, '…')}`"
