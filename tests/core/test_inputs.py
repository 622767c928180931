"""One model gives a command its options, a tool its parameters and a form its fields."""

import inspect
from typing import Annotated, Literal

import pytest
import typer
from django import forms
from pydantic import BaseModel, Field
from typer.testing import CliRunner

from apps.console.model_fields import ModelHints, fields_of, filled_in
from apps.core import inputs
from apps.core.errors import InvalidInput
from apps.core.inputs import Display, FieldsOf, Given


class Paper(BaseModel):
    size: Annotated[Literal["a4", "a5"] | None, Display(choices={"a4": "Large"})] = Field(
        None, title="Size"
    )
    name: str | None = Field(None, title="Make of paper")
    weight: int = 80


class Printing(BaseModel):
    name: str = Field(title="Name", description="Of the job.")
    copies: int = Field(1, ge=1, title="Copies")
    staple: bool = Field(False, title="Staple them")
    types: Annotated[dict[str, str], Display(metavar="PAGE=TYPE")] = Field({}, title="Types")
    paper: Annotated[Paper, Display(only={"size": "size", "name": "paper_name"})] = Paper()


WANTED = Printing(name="x", copies=2, types={"a=b": "c"}, paper=Paper(size="a4", name="linen"))


def invoke(line, **how):
    app, got = typer.Typer(), []

    @app.command()
    @inputs.as_options
    def command(*, given: Annotated[Given, FieldsOf(Printing, **how)]) -> None:
        got.append(given)

    CliRunner().invoke(app, line)
    return got[0] if got else None


def test_a_command_gets_an_option_for_each_field():
    given = invoke("--name x --copies 2 --type a=b=c --size a4 --paper-name linen")
    assert inputs.build(Printing, given) == WANTED
    assert invoke("--copies 2") is None
    assert invoke("--name x --weight 90") is None


def test_an_edit_gets_only_what_was_given():
    assert invoke("--no-staple", partial=True, negatable=True) == {"staple": False}
    assert inputs.build(Printing, inputs.values_of(WANTED)) == WANTED


def test_a_tool_gets_a_parameter_for_each_field_that_it_offers():
    @inputs.as_parameters
    def tool(*, given: Annotated[Given, FieldsOf(Printing, without=["copies"])], dry: bool = False):
        return inputs.build(Printing, given)

    assert " ".join(inspect.signature(tool).parameters) == "name staple types size paper_name dry"
    assert tool(name="x", types=None, paper_name="linen").paper == Paper(name="linen")


@pytest.mark.parametrize(
    ("given", "field", "message"),
    [
        ({"copies": 0}, "copies", "--copies is not valid: input should be greater"),
        ({"paper_name": 7}, "paper_name", "--paper-name is not valid"),
        ({"types": ["a"]}, "types", "--type takes PAGE=TYPE, and not 'a'"),
    ],
)
def test_a_fault_names_its_input(given, field, message):
    with pytest.raises(InvalidInput, match=message) as caught:
        inputs.build(Printing, {"name": "x"} | given)
    assert caught.value.field == field


def test_a_form_shows_every_fault_beside_its_field():
    form_class = type("PrintingForm", (forms.Form,), fields_of(Printing))
    assert set(form_class({"copies": "0", "types": "a"}).errors) == {"name", "copies", "types"}

    shown = form_class(initial=inputs.values_of(WANTED))
    assert ("a4", "Large") in shown.fields["size"].choices
    sent = form_class({each.name: each.value() for each in shown})
    assert sent.is_valid()
    assert inputs.build(Printing, filled_in(sent)) == WANTED


def test_a_hint_names_an_option_and_its_value_by_their_labels():
    assert ModelHints(Printing).option("size", "a4") == "“Size: Large”"
    assert ModelHints(Printing, copies="Sets").option("copies", 0) == "“Sets: 0”"
    assert ModelHints(Printing).option("other_job", "x") == "“Other job: x”"
