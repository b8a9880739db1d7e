"""The `siam-plugins` command: one thin module for each subcommand."""

import importlib
from typing import Any

import click

from ..errors import SiamError
from ..version import __version__

COMMANDS = ("demo", "track", "evaluate", "calibrate", "tune", "check", "bench", "train", "export")


class _CouldNotRun(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader has gone
        except (SiamError, OSError) as error:
            raise _CouldNotRun(str(error)) from error
        except KeyboardInterrupt:
            click.echo("Interrupted. What was finished is kept.", err=True)
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def main() -> None:
    """Make an existing Siamese tracker drift less, run faster and know when it is lost."""
