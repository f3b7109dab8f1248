"""Reading and writing the user's files."""

import codecs
import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from derive.errors import DataError, DeriveError

PathLike = str | os.PathLike[str]
_PACKAGE = Path(__file__).parent
# The sentences and layouts are inside the package once it is installed, and beside it in a checkout.
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"
MAX_TEXT_BYTES = 2_000_000


def codec_named(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        raise DeriveError(f"there is no encoding '{encoding}'; write one such as cp1251 or shift_jis") from None


def decoded(content: bytes, source: object, encoding: str | None = None) -> str:
    """`encoding` takes the place of Windows-1252, so one option serves a command whose other files are UTF-8."""
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", codec_named(encoding or "cp1252")], threshold=1)
    texts = [match for match in matches if "\0" not in str(match)]
    if not texts:
        problem = "holds NUL characters" if matches else f"is not text in UTF-8 or {encoding or 'Windows-1252'}"
        advice = "save it as UTF-8, or name its encoding with --encoding (in Python, encoding=)"
        raise DataError(f"{source} {problem}; {advice}")
    return str(min(texts, key=lambda match: "utf_8" not in match.could_be_from_charset)).lstrip("\ufeff")


def read_text(path: PathLike, encoding: str | None = None) -> str:
    with open(path, "rb") as file:
        return read_stream(file, path, encoding)


def read_stream(stream: BinaryIO, source: object, encoding: str | None = None) -> str:
    """A model, an answer or a sheet, with plain line ends."""
    content = stream.read(MAX_TEXT_BYTES + 1)
    if len(content) > MAX_TEXT_BYTES:
        raise DeriveError(f"{source} is larger than {MAX_TEXT_BYTES // 10**6} MB")
    return decoded(content, source, encoding).replace("\r\n", "\n").replace("\r", "\n")


def write_whole(path: PathLike, content: str | bytes, inputs: Iterable[PathLike | None] = ()) -> None:
    write_together({Path(path): content.encode() if isinstance(content, str) else content}, inputs)


def write_together(files: Mapping[Path, bytes], inputs: Iterable[PathLike | None] = ()) -> None:
    """Write all of them or none, and never over one of the inputs. A link leads to the file that is written."""
    names = [name for each in inputs if each for name in (each, str(each).partition("#")[0])]  # as in book.xlsx#Sheet
    drafts: dict[Path, Path] = {}
    try:
        for target in files:
            _check_target(target, names)
        streams = [target for target in files if target.is_fifo() or target.is_char_device()]
        for target in (each for each in files if each not in streams):
            drafts[target] = target.resolve().with_name(f".derive-{os.urandom(8).hex()}.part")
            _write_draft(drafts[target], files[target], target)
        for target in streams:
            target.write_bytes(files[target])
        for target, draft in drafts.items():
            draft.replace(target.resolve())
    except OSError as error:
        raise DeriveError(f"cannot write {target}: {error.strerror}") from None
    finally:
        for draft in filter(os.path.exists, drafts.values()):
            draft.unlink()


def _check_target(target: Path, inputs: list[PathLike]) -> None:
    try:
        mode = target.stat().st_mode
    except FileNotFoundError:
        return
    if stat.S_ISDIR(mode):
        raise DeriveError(f"cannot write {target}: it is a folder")
    if not (stat.S_ISREG(mode) or stat.S_ISFIFO(mode) or stat.S_ISCHR(mode)):
        raise DeriveError(f"cannot write {target}: it is not a regular file")
    if any(os.path.exists(name) and target.samefile(name) for name in inputs):
        raise DeriveError(f"{target} is an input, so it is not overwritten; choose another name")


def _write_draft(draft: Path, content: bytes, target: Path) -> None:
    """The draft takes the owner and mode of the file that it will replace, and is private until it has them."""
    old = target.stat() if target.exists() else None
    draft.touch(0o600 if old else 0o666, exist_ok=False)
    draft.write_bytes(content)
    if old is None:
        return
    if hasattr(os, "chown"):
        with suppress(OSError):  # only root may give a file away, and some file systems have no owners
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    draft.chmod(stat.S_IMODE(old.st_mode))
