"""`skymarshal local`: the real stacks on this machine."""

import json
import shlex
from typing import Annotated

import typer

app = typer.Typer(help="Run the real stacks on this machine, in an emulator.", no_args_is_help=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Port = Annotated[
    int | None,
    typer.Option(min=1, max=65535, help="The loopback port.", show_default="4566, or another if it is taken"),
]


@app.command()
def up(port: Port = None, as_json: AsJson = False) -> None:
    """Start the emulator and deploy the stacks to it. Run it again after changing the code."""
    from skymarshal_cli.local import stack

    url, outputs = stack.up(port, lambda step: typer.echo(step, err=True))
    if as_json:
        typer.echo(json.dumps({"endpoint": url, "outputs": outputs}, indent=2))
        return
    typer.echo(f"SkyMarshal is running at {url}")
    typer.echo('Point this shell at it with: eval "$(skymarshal local env)"')
    if "ConsoleUrl" in outputs:
        typer.echo(f"Its console is at {outputs['ConsoleUrl']}")
        typer.echo("Let yourself in with: skymarshal users add you@example.com --group approver")


@app.command()
def env(as_json: AsJson = False) -> None:
    """Print the export lines that point a shell at the emulator."""
    from skymarshal_cli.local import stack

    variables = stack.environment()
    lines = (f"export {name}={shlex.quote(value)}" for name, value in variables.items())
    typer.echo(json.dumps(variables, indent=2) if as_json else "\n".join(lines))


@app.command()
def down(as_json: AsJson = False) -> None:
    """Stop the emulator. What it held is gone."""
    from skymarshal_cli.local import stack

    stopped = stack.down()
    message = "Stopped the emulator." if stopped else "The emulator was not running."
    typer.echo(json.dumps({"stopped": stopped}) if as_json else message)
