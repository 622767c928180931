"""Options of the commands that ask for or give approval."""

from typing import Annotated

from typer import Option

Override = Annotated[
    str, Option(metavar="REASON", help="Go ahead despite the findings. The reason is recorded.")
]
Wait = Annotated[
    float,
    Option(metavar="SECONDS", min=0, help="How long the agent waits for the Console's check."),
]
