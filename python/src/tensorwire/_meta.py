"""`meta` as JSON: the same text as JavaScript writes, and the same values as it reads."""

from __future__ import annotations

import math
import re
from typing import Any, NoReturn

from ._limits import MAX_META_DEPTH, MAX_META_VALUES, MAX_SAFE_INTEGER
from ._support import Memo


def json_function(name: str) -> Any:
    """The json module's quoting of a string, or its parser, set to read numbers as JavaScript does."""
    import json.encoder

    parser = json.JSONDecoder(parse_int=parse_int, parse_float=parse_float, parse_constant=refuse_constant)
    return {"quote": json.encoder.encode_basestring, "parse": parser.raw_decode}[name]


# Made on first use, since json would be a third of this package's import, and kept, since a parser is slow to make.
JSON = Memo(json_function)


def string_to_json(value: str) -> str:
    text: str = JSON["quote"](value)
    if value.isascii():
        return text
    if re.search("[\ud800-\udbff][\udc00-\udfff]", value):
        raise ValueError("meta has a split surrogate pair")
    return text.encode(errors="backslashreplace").decode()


def float_to_json(value: float) -> str:
    if not math.isfinite(value):
        raise ValueError(f"meta has {value}, which JSON cannot hold")
    text = float.__repr__(value)
    if "e" not in text:
        return text[:-2] if text.endswith(".0") and text != "-0.0" else text
    from decimal import Decimal

    # JavaScript changes to an exponent at other sizes than Python, and does not pad it.
    return format(Decimal(text), "f" if 1e-6 <= abs(value) < 1e21 else "e")


def key_order(key: str) -> int:
    """JavaScript puts the keys that are array indices first."""
    return min(int(key), 2**32 - 1) if re.fullmatch(r"0|[1-9][0-9]{0,9}", key) else 2**32 - 1


def to_json(value: Any, depth: int = 1) -> str:
    """The text that JavaScript writes for the value. Whatever it would read as another value is refused."""
    if isinstance(value, str):
        return string_to_json(value)
    if isinstance(value, int):
        if abs(value) > MAX_SAFE_INTEGER:
            raise ValueError("meta has an int beyond 2**53 - 1, which JavaScript rounds")
        return "true" if value is True else "false" if value is False else int.__repr__(value)
    if isinstance(value, float):
        return float_to_json(value)
    if value is None:
        return "null"
    if depth > MAX_META_DEPTH:
        raise ValueError(f"meta is nested more than {MAX_META_DEPTH} deep")
    if isinstance(value, dict):
        members, has_digits = [], False
        for key, item in value.items():
            if not isinstance(key, str):
                raise ValueError("meta has a dict key that is not a str")  # noqa: TRY004
            members.append(f"{string_to_json(key)}:{to_json(item, depth + 1)}")
            has_digits = has_digits or key.isdigit()
        if has_digits:
            members = [member for _, member in sorted(zip(value, members), key=lambda pair: key_order(pair[0]))]
        return f"{{{','.join(members)}}}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join([to_json(item, depth + 1) for item in value]) + "]"
    raise ValueError(f"meta has a {type(value).__name__}, which JSON cannot hold")


def check_value_count(text: bytes) -> None:
    """Refuses JSON with too many values, before any is built. Commas and brackets outside strings stand for them."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    outside = re.sub(rb'"[^"]*"', b"", unescaped)
    count = sum(map(outside.count, b",[{"))
    if count > MAX_META_VALUES:
        raise ValueError(f"meta has {count} values, past the limit of {MAX_META_VALUES}")


def encode_meta(meta: Any) -> bytes:
    """The bytes of `meta` in an offset table."""
    text = to_json(meta).encode()
    if len(text) > MAX_META_VALUES:
        check_value_count(text)
    return text


def parse_float(digits: str) -> float:
    value = float(digits)
    if math.isinf(value):
        raise ValueError("it has a number beyond float64")
    return value


def parse_int(digits: str) -> float:
    return int(digits) if len(digits) < 16 or abs(float(digits)) <= MAX_SAFE_INTEGER else parse_float(digits)


def refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"it has {name}")


def check_depth(meta: Any) -> None:
    level = [meta]
    for _ in range(MAX_META_DEPTH + 1):
        nests = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, (dict, list))]
        if not nests:
            return
        level = [item for nest in nests for item in nest]
    raise ValueError(f"meta is nested more than {MAX_META_DEPTH} deep")


def decode_meta(data: bytes) -> Any:
    """The value of `meta` in an offset table."""
    if len(data) > MAX_META_VALUES:
        check_value_count(data)
    try:
        text = data.decode().strip(" \t\n\r")
        meta, end = JSON["parse"](text)
    except ValueError as error:
        raise ValueError(f"meta is not valid JSON: {error}") from None
    except RecursionError:
        raise ValueError(f"meta is nested more than {MAX_META_DEPTH} deep") from None
    if end != len(text):
        raise ValueError(f"meta is not valid JSON: text follows the value, at character {end}")
    if end > 2 * MAX_META_DEPTH and text.count("[") + text.count("{") > MAX_META_DEPTH:
        check_depth(meta)
    return meta
