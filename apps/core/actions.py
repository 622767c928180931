"""An action is one job that a person or an agent can ask for, as one function under every edge.

    @action("remove a policy", role=StaffRole.ADMIN)
    def remove_policy(policy_id: int, *, by: Actor, confirm: Confirm) -> Removed: ...

The parameters before `*` are its input, which Pydantic checks. Those after it come from the edge:
who acts, and perhaps an open file, a `Progress` or a `Confirm`. CONTRIBUTING.md has the rest.
"""

import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from apps.core.actors import StaffRole
from apps.core.errors import InvalidInput, NotAllowed

P = ParamSpec("P")
R = TypeVar("R")


class Confirm(Protocol):
    def __call__(self, question: str, shown: object = "", /) -> None:
        """Return if the person agrees to this very question, and raise if not.

        Ask before changing anything, and hold no lock meanwhile. The Console runs the action
        again once it has the answer, and asks anew if `question` or `shown` then differs. So
        `shown` is whatever else the answer depends on, such as a hash of the rows.
        """


def agreed(question: str, shown: object = "", /) -> None:
    """The `Confirm` of a caller whose asking is its agreement, such as a script."""


def action(
    what: str, *, role: StaffRole = StaffRole.VIEWER, agent: bool = True, limited: bool = False
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Check the caller's rights, then the input. `what` finishes "Only an admin may …".

    Whoever may use only some apps is refused, unless `limited` says that it keeps to theirs.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature = inspect.signature(function)

        @wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> R:
            given: dict[str, Any] = signature.bind(*args, **kwargs).arguments
            given["by"].require(role, what)
            if given["by"].is_agent and not agent:
                raise NotAllowed(f"The agent may not {what}. Ask a member of staff to do it.")
            if not limited:
                given["by"].require_every_app(what)
            model = input_model(function)
            try:
                checked = model(**{key: given[key] for key in model.model_fields if key in given})
            except ValidationError as error:
                raise InvalidInput.from_error(error) from None
            return function(**(given | vars(checked)))  # type: ignore[call-arg]

        return run

    return decorate


@cache
def input_model(function: Callable[..., object]) -> type[BaseModel]:
    """An action's input. It is built at first use, so that a command pays only for its own."""
    fields: dict[str, Any] = {
        name: (each.annotation, ... if each.default is each.empty else each.default)
        for name, each in inspect.signature(function).parameters.items()
        if each.kind is each.POSITIONAL_OR_KEYWORD
    }
    return create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
