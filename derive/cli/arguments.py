"""Arguments that several commands share."""

import argparse
import os
import re
from fractions import Fraction
from typing import TYPE_CHECKING

import derive
from derive.errors import DeriveError
from derive.files import read_text

if TYPE_CHECKING:
    from derive.derivation import Derivation

Commands = argparse._SubParsersAction
FILE_NAME = re.compile(r"[\w\-./\\:]+\.[A-Za-z]{1,6}")


def add_model(parser: argparse.ArgumentParser, choose_method: bool = True) -> None:
    parser.add_argument("model", metavar="MODEL", help="the text of a model, or a file that holds it")
    if choose_method:
        parser.add_argument("--mle", action="store_true", help="ignore the priors; the default is MAP if there are any")


def add_settings(parser: argparse.ArgumentParser) -> None:
    help_text = "a known value, a statistic or data, such as sigma=2 or x=1,0,1"
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help=help_text)


def text_or_file(argument: str) -> str:
    return read_text(argument) if os.path.isfile(argument) or FILE_NAME.fullmatch(argument) else argument


def derivation_of(options: argparse.Namespace) -> "Derivation":
    text = text_or_file(options.model)
    return derive.mle(text) if options.mle else derive.estimate(text)


def settings_of(options: argparse.Namespace) -> dict[str, float | list[float]]:
    settings: dict[str, float | list[float]] = {}
    for setting in options.set:
        name, _, value = (part.strip() for part in setting.partition("="))
        try:
            numbers = [float(Fraction(item) if "/" in item else item) for item in value.strip("[]").split(",")]
        except (ValueError, ZeroDivisionError):
            raise DeriveError(f"cannot read --set {setting}: write NAME=NUMBER, or NAME=1,2,3 for data") from None
        if name in settings:
            raise DeriveError(f"--set gives {name} twice")
        settings[name] = numbers if len(numbers) > 1 or value.startswith("[") else numbers[0]
    return settings
