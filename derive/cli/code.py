"""`derive code`."""

import argparse
from pathlib import Path

from derive.cli.arguments import Commands, add_model, derivation_of
from derive.errors import DeriveError
from derive.files import write_whole


def add(commands: Commands) -> None:
    parser = commands.add_parser("code", help="write the estimator as a function that stands alone")
    add_model(parser)
    parser.add_argument(
        "--to", metavar="LANGUAGE", help="python, r, c, javascript or sql; by default, by the ending of FILE"
    )
    parser.add_argument("-o", "--output", metavar="FILE")
    parser.add_argument("--name", default="estimate", help="the name of the function")
    parser.add_argument("--statistics", metavar="A,B", default="", help="take these statistics in place of the data")
    parser.add_argument("--by", action="append", metavar="COLUMN", help="SQL: one row of results for each group")
    parser.add_argument("--table", action="append", help="SQL: the table to read (default: data); once for each sample")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    language = options.to or Path(options.output or "").suffix[1:]
    if not language:
        raise DeriveError("choose a language with --to: python, r, c, javascript or sql")
    chosen = {key: value for key in ("by", "table") if (value := getattr(options, key))}
    if options.statistics:
        chosen["statistics"] = [name.strip() for name in options.statistics.split(",")]
    source = derivation_of(options).code(language, options.name, **chosen)
    if options.output:
        write_whole(options.output, source, inputs=[options.model])
    else:
        print(source, end="")
