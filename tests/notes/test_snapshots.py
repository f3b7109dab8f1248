"""The notes of varied models, word for word, so that a change in how they read is seen.

After a change that is meant: DERIVE_SNAPSHOTS=write pytest tests/notes/test_snapshots.py, and read the diff.
"""

import os

import pytest
from snapshot_files import FILES, derivation_in, model_in


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_the_notes_read_as_they_did(path):
    text = f"{model_in(path)}\n\n{derivation_in(path)}"
    if os.environ.get("DERIVE_SNAPSHOTS") == "write":
        path.write_text(text, "utf-8")
    assert text == path.read_text("utf-8")
