"""The `moorage` command: its subcommands, and how any of them ends."""

import io
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from moorage.cli import (
    adapter,
    archive,
    check,
    explain,
    get,
    plan,
    prune,
    replay,
    run,
    send,
    serve,
    simulate,
    status,
    tables,
    ui,
    watch,
)
from moorage.cli.printing import complain
from moorage.core import kernel
from moorage.wire.errors import MoorageError

COULD_NOT_RUN = 2
PIPE_CLOSED = 141  # what a shell reports for SIGPIPE; 1 would say that something was rejected


class Commands(TyperGroup):
    """Ends a command without a traceback where the cause is no fault of ours."""

    def invoke(self, ctx: Any) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except MoorageError as error:
            complain(str(error))
            raise typer.Exit(COULD_NOT_RUN) from None
        except OSError as error:
            # Python flushes standard output once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError):
                raise typer.Exit(PIPE_CLOSED) from None
            complain(str(error))  # such as a full disk
            raise typer.Exit(COULD_NOT_RUN) from None


app = typer.Typer(
    cls=Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help is quicker, and leaves [brackets] alone
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        path = "compiled kernel" if kernel.module else "NumPy, without the compiled kernel"
        print(f"moorage {version('moorage')} ({path})")
        raise typer.Exit


@app.callback()
def moorage(
    version: Annotated[
        bool,
        typer.Option(
            "--version",
            callback=print_version,
            is_eager=True,
            help="Print the version, and whether the compiled kernel runs.",
        ),
    ] = False,
) -> None:
    """An event-sourced cluster scheduler that gives kube-scheduler's answers and explains them.

    \b
    Examples:
      moorage run nodes.yaml manifests/ --db try.db
      moorage explain default/web-0 --db try.db
      moorage serve --kafka localhost:9092 --db postgresql://localhost/moorage

    Exit status: 0 done, 1 something was rejected or differed, 2 the command could not run.
    """


# The commands, in the order of --help.
app.command()(run.run)
app.command()(check.check)
app.command()(simulate.simulate)
app.command()(plan.plan)
app.command()(serve.serve)
app.command()(send.send)
app.command()(watch.watch)
app.command()(status.status)
app.command()(explain.explain)
app.command()(get.get)
app.command()(replay.replay)
app.command()(ui.ui)
app.command()(archive.export)
app.command("import")(archive.import_)
app.command()(tables.tables)
app.command()(prune.prune)
app.add_typer(adapter.adapters, name="adapter")


def main() -> None:
    if sys.stdout is None:
        complain("standard output is closed; send it to /dev/null instead")
        sys.exit(COULD_NOT_RUN)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may be beyond the locale's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    if os.environ.get("MOORAGE_NO_KERNEL", "") not in ("", "0"):
        kernel.switch_off()
    app(prog_name="moorage")
