"""The plain cells of a block of rows, as Arrow's CSV parser reads them. It rounds numbers correctly."""

import codecs
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from derive.tables.blocks import QUOTE
from derive.tables.numbers import MISSING

Meaning = Callable[[str], float]  # of a word
Columns = dict[int, NDArray[np.float64]]
WORDS = pa.dictionary(pa.int32(), pa.string())
GAPS = [spelled(cell) for cell in MISSING for spelled in (str.lower, str.upper)]


class Parser:
    """Reads the columns at the places in `meanings`: as numbers, or word by word where there is a meaning."""

    def __init__(self, width: int, separator: str, mark: str, meanings: Mapping[int, Meaning | None]):
        self.separator, self.meanings = separator, meanings
        self.names = list(map(str, range(width)))
        self.splitting = csv.ParseOptions(delimiter=separator, ignore_empty_lines=False)
        types = {str(place): WORDS if meaning else pa.float64() for place, meaning in meanings.items()}
        self.converting = csv.ConvertOptions(
            check_utf8=False, column_types=types, include_columns=list(types), null_values=GAPS, decimal_point=mark
        )

    def __call__(self, block: bytes) -> Columns | None:
        """A value for each row, blank ones too: nan for a gap, inf for a doubt. None if it cannot be read so."""
        if not self._splits_as_usual(block):
            return None
        reading = csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=self.names)
        try:
            table = csv.read_csv(pa.py_buffer(block), reading, self.splitting, self.converting)
        except pa.ArrowInvalid:
            return None
        [batch] = table.to_batches()
        pairs = zip(self.meanings.items(), batch.columns, strict=True)
        return {place: _words(cells, meaning) if meaning else _numbers(cells) for (place, meaning), cells in pairs}

    def _splits_as_usual(self, block: bytes) -> bool:
        """Unlike the careful reader, Arrow keeps the spaces before a cell and lets the end of a block close a quote."""
        if block.startswith(codecs.BOM_UTF8):
            return False
        if self.separator == " " and (block[:1] == b" " or any(gap in block for gap in (b"  ", b"\n ", b"\r "))):
            return False
        if b'"' not in block:
            return True
        data = np.frombuffer(b"\n" + block, np.uint8)
        quotes = np.flatnonzero(data == QUOTE)
        before_opening = data[quotes[::2] - 1].tobytes()
        return len(quotes) % 2 == 0 and not before_opening.translate(None, f'{self.separator}\r\n"'.encode())


def _numbers(cells: pa.DoubleArray) -> NDArray[np.float64]:
    """From the buffers, since `to_numpy` would import pandas."""
    filled, values = cells.buffers()
    values = np.frombuffer(values, float, len(cells))
    if np.isnan(values).any():  # not every spelling of it is a gap
        values = np.where(np.isnan(values), np.inf, values)
    if not cells.null_count:
        return values
    return np.where(np.unpackbits(np.frombuffer(filled, np.uint8), count=len(cells), bitorder="little"), values, np.nan)


def _words(cells: pa.DictionaryArray, meaning: Meaning) -> NDArray[np.float64]:
    codes = np.frombuffer(cells.indices.buffers()[1], np.int32, len(cells))
    return np.array(list(map(meaning, cells.dictionary.to_pylist())), float).take(codes)
