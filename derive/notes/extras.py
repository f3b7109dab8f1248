"""Libraries that come with an extra."""

from importlib import import_module
from types import ModuleType

from derive.errors import DeriveError

PACKAGES = {"pdf": "typst tylax==0.3.8", "plot": "matplotlib"}


def install_command(name: str) -> str:
    return f'pip install {PACKAGES[name]}    (or, in the folder of derive: pip install ".[{name}]")'


def extra(module: str, name: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise DeriveError(f"this needs the [{name}] extra; install it with\n    {install_command(name)}") from None
