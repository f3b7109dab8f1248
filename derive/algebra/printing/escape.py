"""Users' words as inert LaTeX text."""

import codecs
import unicodedata

SPECIALS = {
    **{character: rf"\{character}" for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # latexcodec names these by commands that LaTeX does not have.
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
    "“": r"\textquotedblleft{}",
    "”": r"\textquotedblright{}",
    "‘": r"\textquoteleft{}",
    "¢": r"\textcent{}",
    "¬": r"\textlnot{}",
}
_TABLE = str.maketrans(SPECIALS)


def latex_text(text: str) -> str:
    """latexcodec lets backslashes and braces through, so it is given only the characters beyond ASCII."""
    if text.isascii() and text.isprintable():
        return text.translate(_TABLE)
    spaced = (" " if character.isspace() else character for character in unicodedata.normalize("NFC", text))
    return "".join(SPECIALS.get(c) or (c if c.isascii() else _beyond_ascii(c)) for c in spaced if c.isprintable())


def _beyond_ascii(character: str) -> str:
    import latexcodec  # noqa: F401  (registers the codec)

    try:
        return "{" + str(codecs.encode(character, "ulatex")) + "}"
    except UnicodeEncodeError:
        return character
