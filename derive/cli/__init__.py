"""The command line. Each module here is a command: `add` declares it, and `run` imports its work."""

import argparse
import gc
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

from derive.cli.arguments import add_encoding
from derive.errors import DeriveError

INTERRUPTED = 130  # the status that a shell gives for Ctrl-C


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="derive", description="Checked MLE and MAP derivations from a statistical model."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in pkgutil.iter_modules(__path__):
        if module.name != "arguments":
            import_module(f"{__name__}.{module.name}").add(commands)
    for command in commands.choices.values():
        add_encoding(command)
    options = parser.parse_args(arguments)
    try:
        return options.run(options) or 0
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # the reader has left, as `head` does
        return 0
    except KeyboardInterrupt:
        print("derive: interrupted", file=sys.stderr)
        return INTERRUPTED
    except DeriveError as error:
        print(f"derive: {error}", file=sys.stderr)
    except OSError as error:
        print(f"derive: {error.filename or 'a file'}: {error.strerror or error}", file=sys.stderr)
    return 2


def run() -> None:
    """The entry point. Importing SymPy makes many objects and no garbage, so the collector is kept out of the way."""
    gc.set_threshold(500_000)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    status = main()
    gc.freeze()
    sys.exit(status)
