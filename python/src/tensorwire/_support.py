"""Optional imports, warnings and a small cache."""

from __future__ import annotations

import importlib
import sys
import warnings
from collections.abc import Callable
from typing import Any, Dict, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


def import_extra(name: str, purpose: str) -> Any:
    """Imports an optional package, or says what needs it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"tensorwire needs {name} {purpose}: pip install {name}", name=name) from error


def warn(message: str) -> None:
    """Warns at the line that called into this package, since Python shows a warning once for each line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] == __name__.split(".")[0]:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


class Memo(Dict[Key, Value]):
    """Remembers a function's latest results. Unlike `lru_cache`, cloudpickle can send it to Ray's workers by value."""

    def __init__(self, make: Callable[[Key], Value], size: int = 256) -> None:
        self.make = make
        self.size = size

    def __missing__(self, key: Key) -> Value:
        value = self.make(key)
        if len(self) >= self.size:
            self.clear()
        self[key] = value
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self.make, self.size)
