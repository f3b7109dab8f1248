"""`derive mle` and `derive map`."""

import argparse

import derive
from derive.cli.arguments import Commands, add_model, text_or_file
from derive.files import write_whole


def add(commands: Commands) -> None:
    for method, what in (("mle", "the maximum likelihood estimator"), ("map", "the mode of the posterior")):
        parser = commands.add_parser(method, help=f"derive {what}")
        add_model(parser, choose_method=False)
        parser.add_argument("--to", choices=["text", "latex"], default="text")
        parser.add_argument("-o", "--output", metavar="FILE")
        parser.set_defaults(run=run, method=method)


def run(options: argparse.Namespace) -> None:
    derivation = getattr(derive, options.method)(text_or_file(options.model))
    if options.output:
        write_whole(options.output, derivation.latex(standalone=True), inputs=[options.model])
    else:
        print(derivation.latex() if options.to == "latex" else derivation, end="")
