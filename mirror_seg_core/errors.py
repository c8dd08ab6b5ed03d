"""The one error type that this package raises for mistakes a user can fix."""

import re


class MirrorSegError(ValueError):
    """Bad input or set-up. The message is one line that names the cause and the fix."""


def summary(error: BaseException, length: int = 300) -> str:
    """A library's error on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:length]}"


def one_line(error: Exception) -> str:
    """Our own errors as they are; anything else with a guess at the fix."""
    if isinstance(error, MirrorSegError):
        return str(error)
    text = summary(error)
    if isinstance(error, MemoryError) or "out of memory" in text:
        return f"{text}; free memory on the device, or set device to cpu."
    return f"{text}; if it goes on, set device to torch-cpu and report it."


def cause_of(problem: Exception | str) -> str:
    """A key under which problems that differ only in their figures count as one."""
    return re.sub(r"[\d.+-]+", "", str(problem))[:60]
