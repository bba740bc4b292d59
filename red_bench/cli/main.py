"""The `red-bench` command. Subcommands import what they need only when they run."""

from typing import Any

import click

from red_bench import __version__
from red_bench.cli.check import check
from red_bench.cli.listing import listing
from red_bench.cli.predict import predict
from red_bench.cli.pretrain import pretrain
from red_bench.cli.refine import refine
from red_bench.cli.report import report
from red_bench.cli.run import run
from red_bench.errors import UserError


class _Fixable(click.ClickException):
    exit_code = 2


class _Group(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except UserError as error:
            raise _Fixable(str(error)) from error


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="red-bench")
def main() -> None:
    """Find and improve equations from data, and benchmark the methods that do."""


for command in (run, report, refine, predict, listing, check, pretrain):
    main.add_command(command)
