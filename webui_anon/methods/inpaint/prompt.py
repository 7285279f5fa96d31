"""``{age}`` and ``{expression}`` in a prompt, filled with what is known of one face."""

import re
from typing import NamedTuple

PROMPTS = ("prompt", "negative_prompt")
_PLACEHOLDER = re.compile(r"\{(age|expression)\}")
_UNKNOWN = "\0"
_LEFT_OUT = re.compile(
    r", *\0(?= *(?:[,:)]|$))"  # an item of a list, with the comma before it
    r"|(?:^|(?<=\())(?:\0 *, *)+"  # the first items, with the commas after them
    r"|\0 +| *\0"  # a word, with one gap
)


class Description(NamedTuple):
    """In plain words. What was not measured with confidence is empty."""

    age: str = ""
    expression: str = ""


UNDESCRIBED = Description()


def filled(prompt: str, face: Description) -> str:
    """Other braces are syntax of the server's extensions, and stay."""
    return _LEFT_OUT.sub("", _PLACEHOLDER.sub(lambda found: getattr(face, found[1]) or _UNKNOWN, prompt))
