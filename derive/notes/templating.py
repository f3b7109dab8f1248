"""Jinja2, with delimiters that LaTeX does not use: <% statement %>, << value >> and <# comment #>."""

from functools import cache
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateError

from derive.errors import DeriveError
from derive.files import TEMPLATES, PathLike, read_text
from derive.notes.formats import Format
from derive.notes.layouts import plain_text
from derive.notes.slides import slides

SETTINGS: dict[str, Any] = {
    "block_start_string": "<%",
    "block_end_string": "%>",
    "variable_start_string": "<<",
    "variable_end_string": ">>",
    "comment_start_string": "<#",
    "comment_end_string": "#>",
    "trim_blocks": True,
    "lstrip_blocks": True,
    "keep_trailing_newline": True,
    "undefined": StrictUndefined,
    "loader": FileSystemLoader(TEMPLATES),
    "auto_reload": False,
    "optimized": False,  # it would cost more than one rendering saves
}


@cache
def _environment() -> Environment:
    return Environment(**SETTINGS)


def fill(form: Format, template: PathLike | None, **context: Any) -> str:
    """`body` is the sections in the format's own layout, for a template that only supplies what is around them."""
    context["slides"] = slides
    if form.body:
        context["body"] = _environment().get_template(form.body).render(context).rstrip()
    elif not form.template:
        context["body"] = plain_text("", context["sections"]).strip()
    elif template:
        context["body"] = _environment().get_template(form.template).render(context, title="").strip()
    if template:
        return _fill_own(template, context)
    return _environment().get_template(form.template).render(context)


def _fill_own(path: PathLike, context: dict[str, Any]) -> str:
    from jinja2.sandbox import SandboxedEnvironment

    source = read_text(path)
    if "<<" not in source and "<%" not in source:
        raise DeriveError(f"the template {path} has no place for the notes; write << body >> where they go")
    try:
        return SandboxedEnvironment(**SETTINGS).from_string(source).render(context)
    except (TemplateError, TypeError, ArithmeticError, RecursionError) as error:
        line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
        raise DeriveError(f"the template {path}{line}: {error}; it may use title, body and sections") from None
