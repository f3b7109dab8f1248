"""From a path or a frame to its grids of text, or to a table whose values have their types already."""

import os
import sys
from typing import Any

from derive.errors import DataError
from derive.tables.frames import table_of_frame
from derive.tables.grids import Grid, grids_of
from derive.tables.table import Table

MAX_BYTES = 2_000_000_000
WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def opened(source: Any, encoding: str | None = None) -> list[Grid] | Table:
    """A path may be '-' for standard input, or 'book.xlsx#Sheet' for one sheet."""
    if not isinstance(source, (str, os.PathLike)):
        return table_of_frame(source)
    path = os.fspath(source)
    book, mark, sheet = path.partition("#")
    if mark and not os.path.exists(path) and os.path.isfile(book):
        grids = _grids(_content(book), book, encoding)
        if chosen := [grid for grid in grids if grid.source.casefold() == path.casefold()]:
            return chosen
        raise DataError(
            f"{book} has no sheet '{sheet}' with data; name one of {', '.join({g.source: 0 for g in grids})}"
        )
    content, name = _content(path), "standard input" if path == "-" else path
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        return _parquet(content, name)
    return _grids(content, name, encoding)


def _grids(content: bytes, source: str, encoding: str | None) -> list[Grid]:
    if not content.startswith(WORKBOOK_MARKS):
        return grids_of(content, source, encoding)
    from derive.tables.workbooks import sheets_of

    return sheets_of(content, source)


def _content(path: str) -> bytes:
    if path == "-":
        return sys.stdin.buffer.read()
    try:
        if os.path.getsize(path) > MAX_BYTES:
            raise DataError(f"{path} is larger than {MAX_BYTES // 10**9} GB; use `derive code --to sql`, or Dask")
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None


def _parquet(content: bytes, source: str) -> Table:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        command = 'pip install pyarrow    (or, in the folder of derive: pip install ".[parquet]")'
        raise DataError(
            f"{source} is Parquet, which needs the [parquet] extra; install it with\n    {command}"
        ) from None
    try:
        table = parquet.ParquetFile(pyarrow.BufferReader(content)).read()
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"cannot read {source} as Parquet: {str(error).splitlines()[0]}") from None
    return table_of_frame(table, source)
