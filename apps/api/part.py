from typing import Literal

from apps.api import limits
from apps.core.home import Home
from apps.stack import generated
from apps.stack.parts import StackPart


class ApiLocation(StackPart):
    name = "the API"

    def nginx(self, home: Home) -> dict[Literal["http", "console", "site"], str]:
        return {
            "http": generated.render(home, "nginx-api-zones.conf", limits=limits),
            "console": generated.render(home, "nginx-api.conf", limits=limits),
        }
