"""The `kgreason` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import sqlite3
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from kgreason.cli.dashboard import dashboard
from kgreason.cli.evaluate import evaluate
from kgreason.cli.explain import explain
from kgreason.cli.inputs import graph, questions
from kgreason.cli.output import harmless, use_utf8
from kgreason.cli.predict import predict
from kgreason.cli.report import report
from kgreason.cli.train import train
from kgreason.errors import InputError

# torch reports these as plain RuntimeErrors: on CUDA and MPS, on Linux and macOS, and on Windows.
_NO_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")


@click.group(
    commands=[dashboard, train, questions, graph, predict, evaluate, explain, report],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name="kgreason")
def kgreason() -> None:
    """See, test and change the knowledge behind a QA model's answer.

    CHECKPOINT is a name, such as starter/qagnn-ibks, or a folder. QUESTIONS is a file, or a name with a split, such as
    starter:dev or csqa:dev. GRAPH is a file, or starter, conceptnet or ddb.
    """


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run one command and exit: with 0, with 2 after one message about what to fix, or with 130 after Ctrl-C."""
    use_utf8()
    # Importing torch and transformers makes objects that never die. Searching them for cycles, again and again
    # and once more at exit, takes a fifth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        # Click would otherwise read the "?" of a question as a file pattern on Windows.
        status = kgreason.main(arguments, "kgreason", standalone_mode=False, windows_expand_args=False)
    except click.Abort as stop:
        if isinstance(stop.__cause__, EOFError):  # Click takes any of these for a closed prompt, and we have none.
            raise stop.__cause__ from None
        status = 130
    except click.exceptions.NoArgsIsHelpError as error:
        print(error.format_message())
        status = 0
    except Exception as error:
        message = _advice(error)
        if message is None:
            raise
        print(f"Error: {harmless(message)}", file=sys.stderr)
        status = 2
    sys.exit(status)


def _advice(error: Exception) -> str | None:
    """What to tell the user, or None if the fault is ours and needs its traceback."""
    match error:
        case InputError():
            return str(error)
        case click.UsageError():
            return f"{error.format_message()} See `{error.ctx.command_path if error.ctx else 'kgreason'} --help`."
        case _ if isinstance(error, MemoryError) or any(words in str(error) for words in _NO_MEMORY):
            return (
                "Out of memory. When training, lower --set training.micro_batch_size=N, or "
                "encoder.schedule.micro_batch_size=N while the encoder is tuned; neither changes the update. "
                "KGREASON_DEVICE=cpu uses the computer's memory instead of the GPU's."
            )
        case OSError() | sqlite3.DatabaseError():
            from kgreason.storage import home

            return f"{error}. If the cache folder {home()} is at fault, free space there or set KGREASON_HOME."
    return None
