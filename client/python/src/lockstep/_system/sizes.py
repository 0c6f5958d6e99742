"""Reads amounts of memory, as Spark's settings and users write them."""

import re

from lockstep._errors import BadInputError


def bytes_of(text: str, place: str, unit: int = 1) -> int:
    """Parses a size such as "4g" into bytes. A bare number counts in units of `unit` bytes."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgtp])(?:i?b)?|(b))?", text.strip().lower())
    if not found:
        raise BadInputError(f"{place}: {text!r} is no size; write one such as '4GiB'")
    if found[2] or found[3]:
        unit = 1024 ** "bkmgtp".index(found[2] or found[3])
    return int(float(found[1]) * unit)
