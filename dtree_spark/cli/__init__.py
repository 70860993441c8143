"""The `dtree-spark` command."""

import contextlib
import importlib
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
lazy from importlib.metadata import version

from dtree_spark.cli import configured, interrupts
from dtree_spark.common.errors import DTreeError, suggestion
lazy from dtree_spark.cli.flags import fields_of, help_text, in_flags, read

COMMANDS = {
    "train": "Grow a tree from a table, print it and save it.",
    "predict": "Score a table with a saved model.",
    "evaluate": "Test a saved model on a labelled table.",
    "show": "Print or export a saved model. Needs no Spark.",
    "gains": "Rank a table's columns by information gain.",
    "compare": "Time MLlib's tree or forest against ours on a table.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for a user's mistake."""
    try:
        with interrupts.handle(), _console():
            if (text := _run(sys.argv[1:] if arguments is None else arguments)) is not None:
                print(text)
            sys.stdout.flush()
    except DTreeError as error:
        print(f"dtree-spark: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        if arguments is None:  # Python would wait for the threads that are still growing trees
            os._exit(130)
        return 130
    except BrokenPipeError:  # as under `| head`; Python would complain again on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0


def _run(arguments: Sequence[str]) -> str | None:
    name = arguments[0] if arguments else "--help"
    if name in ("-h", "--help", "help"):
        listed = "".join(f"  {command:<10}{summary}\n" for command, summary in COMMANDS.items())
        return (
            "usage: dtree-spark COMMAND [--help] ...\n\nDecision trees on Apache Spark.\n\n"
            f"{listed}\nTry: dtree-spark train example:weather"
        )
    if name == "--version":
        return f"dtree-spark {version('dtree-spark')}"
    if name not in COMMANDS:
        raise DTreeError(f"There is no command {name!r}.", suggestion(name, [*COMMANDS]))
    command = importlib.import_module(f"{__name__}.commands.{name}")
    if {"-h", "--help"} & set(arguments):
        summary = f"{COMMANDS[name]} {command.Options.__doc__ or ''}"
        return help_text(command.Options, f"dtree-spark {name}", summary)
    options = read(command.Options, f"dtree-spark {name}", arguments[1:])
    if options.quiet:
        logging.getLogger("dtree_spark").setLevel(logging.WARNING)
    options.check_outputs()
    try:
        return command.run(options)
    except DTreeError as error:
        names = fields_of(command.Options)
        problem, remedy = in_flags(error.problem, names), in_flags(error.remedy, names)
        raise error.replace(problem=problem, remedy=remedy) from None


@contextlib.contextmanager
def _console() -> Iterator[None]:
    """Results in UTF-8 whatever the locale, and the package's log on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    log, handler = logging.getLogger("dtree_spark"), logging.StreamHandler(sys.stderr)
    handler.addFilter(lambda record: not getattr(record, "is_in_bar", False))
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", configured.PANDAS_WARNING)
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
