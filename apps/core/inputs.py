"""A Pydantic model's fields as a command's options or a tool's parameters.

    @command()
    @inputs.as_options
    def add(self, *, given: Annotated[Given, FieldsOf(SyncSettings)], json: Json = False) -> None:
        settings = inputs.build(SyncSettings, given)

A field's title and description are its label and its help on every edge, and one with no title is
not offered. A nested model's fields stand beside its parent's. For forms, see
`apps.console.model_fields`.
"""

import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce, wraps
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from apps.core import hints
from apps.core.errors import InvalidInput

Model = TypeVar("Model", bound=BaseModel)
R = TypeVar("R")
#: Values by their inputs' names. A mapping may still be a list of texts such as zip=text.
Given = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Display:
    """In a field's `Annotated`: what an edge needs besides its title and description."""

    #: How a value is typed, such as OLD=NEW.
    metavar: str | None = None
    #: A form's label for each value of a `Literal`.
    choices: Mapping[str, str] = field(default_factory=dict)
    is_multiline: bool = False
    #: Of a nested model: the only fields to offer, each with the name that it is offered under.
    only: Mapping[str, str] | None = None


@dataclass(frozen=True)
class ModelInput:
    """One field of a model, or of a model in it."""

    name: str
    path: tuple[str, ...]
    info: FieldInfo

    @property
    def display(self) -> Display:
        return next((each for each in self.info.metadata if isinstance(each, Display)), Display())

    @property
    def kind(self) -> type:
        """bool, int, tuple, dict or, for anything else, str."""
        bare = _bare(self.info.annotation)
        kind = get_origin(bare) or bare
        return kind if kind in (bool, int, tuple, dict) else str

    @property
    def choices(self) -> dict[str, str]:
        bare = _bare(self.info.annotation)
        values = get_args(bare) if get_origin(bare) is Literal else ()
        return {value: self.display.choices.get(value, value) for value in values}

    def parse(self, value: Any) -> Any:
        return dict(map(self._pair, value)) if self.kind is dict and type(value) is list else value

    def fault(self, value: Any) -> str:
        """What is wrong with this value on its own, if anything."""
        try:
            TypeAdapter(self.info.rebuild_annotation()).validate_python(self.parse(value))
        except ValidationError as error:
            return _reason(error)
        return ""

    def _pair(self, text: str) -> tuple[str, str]:
        key, _, value = map(str.strip, text.rpartition("="))
        if not (key and value):
            wanted = f"{hints.option(self.name)} takes {self.display.metavar}"
            raise InvalidInput(f"{wanted}, and not {text!r}.", field=self.name)
        return key, value


def inputs_of(model: type[BaseModel]) -> dict[str, ModelInput]:
    found: list[ModelInput] = []
    for name, info in model.model_fields.items():
        own = ModelInput(name, (name,), info)
        if inspect.isclass(info.annotation) and issubclass(info.annotation, BaseModel):
            inner = inputs_of(info.annotation)
            found += [
                replace(inner[key], name=offered, path=(name, *inner[key].path))
                for key, offered in (own.display.only or {key: key for key in inner}).items()
            ]
        else:
            found.append(own)
    return {each.name: each for each in found}


def values_of(instance: BaseModel) -> Given:
    """The reverse of `build`."""
    inputs = inputs_of(type(instance)).values()
    return {each.name: reduce(getattr, each.path, instance) for each in inputs}


def build(model: type[Model], given: Mapping[str, Any]) -> Model:
    """From the values that are its inputs. One that is None or absent has its default."""
    inputs, data = inputs_of(model).values(), dict[str, Any]()
    for each in (each for each in inputs if given.get(each.name) is not None):
        *parents, last = each.path
        parent = reduce(lambda above, name: above.setdefault(name, {}), parents, data)
        parent[last] = each.parse(given[each.name])
    try:
        return model.model_validate(data)
    except ValidationError as error:
        place, reason = error.errors()[0]["loc"], _reason(error)
        for each in (each for each in inputs if each.path == place[: len(each.path)]):
            message = f"{hints.option(each.name)} is not valid: {reason[0].lower()}{reason[1:]}"
            raise InvalidInput(message, field=each.name) from None
        raise InvalidInput(reason) from None


@dataclass(frozen=True, eq=False)
class FieldsOf:
    """In the `Annotated` of a parameter that stands for a model's inputs, and gets their values."""

    model: type[BaseModel]
    only: Collection[str] = ()
    without: Collection[str] = ()
    #: For a command: the heading in its help, whether each flag has a --no-flag, and whether
    #: required fields may be left out, as in an edit.
    panel: str | None = None
    negatable: bool = False
    partial: bool = False

    def inputs(self) -> list[ModelInput]:
        known = inputs_of(self.model)
        names = (name for name in self.only or known if name not in self.without)
        return [known[name] for name in names if known[name].info.title]


def as_options(command: Callable[..., R]) -> Callable[..., R]:
    """Give a command an option for each input of its `FieldsOf` parameters."""
    return _expand(command, _option)


def as_parameters(tool: Callable[..., R]) -> Callable[..., R]:
    """Give an MCP tool a parameter for each input of its `FieldsOf` parameters."""
    return _expand(tool, _tool_parameter)


def _option(each: ModelInput, group: FieldsOf) -> inspect.Parameter:
    from typer import Option  # Models import this module too, in processes that have no commands.

    flag = hints.Hints().option(each.name)
    if each.kind is bool and group.negatable:
        flag += f"/--no-{flag.removeprefix('--')}"
    help = " ".join(filter(None, [f"{each.info.title}.", each.info.description]))
    help += f" One of: {' '.join(each.choices)}" * bool(each.choices)
    option = Option(flag, help=help, metavar=each.display.metavar, rich_help_panel=group.panel)
    kind: Any = list[str] if each.kind in (tuple, dict) else each.kind
    if each.info.is_required() and not group.partial:
        return _parameter(each.name, Annotated[kind, option])
    return _parameter(each.name, Annotated[kind | None, option], default=None)


def _tool_parameter(each: ModelInput, group: FieldsOf) -> inspect.Parameter:
    """Every word costs tokens, so limits are left to `build`, and a title to the name."""
    kinds: dict[type, Any] = {tuple: tuple[str, ...], dict: dict[str, str] | None}
    description = each.info.description or (f"{each.info.title}." if each.kind is bool else None)
    if description and each.kind is dict:
        description = re.sub(r"(\w+)=(\w+)", r'{"\1": "\2"}', description)
    kind = Annotated[kinds.get(each.kind, each.info.annotation), Field(description=description)]  # type: ignore[valid-type]
    if each.info.is_required():
        return _parameter(each.name, kind)
    return _parameter(each.name, kind, default=None if each.kind is dict else each.info.default)


def _parameter(name: str, annotation: Any, **default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, **default)


def _expand(
    function: Callable[..., R], spell: Callable[[ModelInput, FieldsOf], inspect.Parameter]
) -> Callable[..., R]:
    """Typer and the MCP SDK both read a function's signature, so this gives it another."""
    signature, parameters, groups = inspect.signature(function), [], {}
    for name, parameter in signature.parameters.items():
        group = next((x for x in get_args(parameter.annotation) if isinstance(x, FieldsOf)), None)
        if group:
            groups[name] = [spell(each, group) for each in group.inputs()]
        parameters += groups.get(name, [parameter])

    @wraps(function)
    def expanded(*args: Any, **kwargs: Any) -> R:
        for name, members in groups.items():
            kwargs[name] = _given((each.name, kwargs.pop(each.name, None)) for each in members)
        return function(*args, **kwargs)

    expanded.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    annotations = {each.name: each.annotation for each in parameters if each.name != "self"}
    expanded.__annotations__ = annotations | {"return": signature.return_annotation}
    return expanded


def _given(values: Iterable[tuple[str, Any]]) -> Given:
    return {name: value for name, value in values if value is not None}


def _bare(annotation: Any) -> Any:
    """Without `| None` and `Annotated`."""
    is_wrapped = get_origin(annotation) in (Annotated, Union, UnionType)
    return _bare(get_args(annotation)[0]) if is_wrapped else annotation


def _reason(error: ValidationError) -> str:
    return error.errors()[0]["msg"].removeprefix("Value error, ").removesuffix(".") + "."
