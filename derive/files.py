"""Reading and writing the user's files."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from derive.errors import DeriveError

PathLike = str | os.PathLike[str]
_PACKAGE = Path(__file__).parent
# The sentences and layouts are inside the package once it is installed, and beside it in a checkout.
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"
MAX_TEXT_BYTES = 2_000_000


def decoded(content: bytes, source: object) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    best = min(matches, key=lambda match: ("utf_8" not in match.could_be_from_charset, match.chaos), default=None)
    if best is None:
        raise DeriveError(f"{source} is not text; save it as UTF-8")
    return str(best)


def read_text(path: PathLike) -> str:
    """A model, an answer or a sheet, with plain line ends."""
    with open(path, "rb") as file:
        content = file.read(MAX_TEXT_BYTES + 1)
    if len(content) > MAX_TEXT_BYTES:
        raise DeriveError(f"{path} is larger than {MAX_TEXT_BYTES // 10**6} MB")
    return decoded(content, path).replace("\r\n", "\n").replace("\r", "\n")


def write_whole(path: PathLike, content: str | bytes, inputs: Iterable[PathLike | None] = ()) -> None:
    write_together({Path(path): content.encode() if isinstance(content, str) else content}, inputs)


def write_together(files: Mapping[Path, bytes], inputs: Iterable[PathLike | None] = ()) -> None:
    """Write all of them or none, and never over one of the inputs."""
    names = [name for each in inputs if each for name in (each, str(each).partition("#")[0])]  # as in book.xlsx#Sheet
    for target in files:
        if target.is_dir():
            raise DeriveError(f"cannot write {target}: it is a folder")
        if target.exists() and any(os.path.exists(name) and target.samefile(name) for name in names):
            raise DeriveError(f"{target} is an input, so it is not overwritten; choose another name")
    drafts = {target: target.with_name(f".{target.name}.{os.getpid()}.part") for target in files}
    try:
        for target, draft in drafts.items():
            draft.write_bytes(files[target])
        for target, draft in drafts.items():
            draft.replace(target)
    except OSError as error:
        raise DeriveError(f"cannot write {target}: {error.strerror}") from None
    finally:
        for draft in filter(os.path.exists, drafts.values()):
            draft.unlink()
