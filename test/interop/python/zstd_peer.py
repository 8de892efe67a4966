"""Compresses or expands with the real Zstandard library. JSON lists of base64 text come in and go out."""

import base64
import json
import sys

import zstandard


def compress(item):
    """`item` has the data and the settings. Flushing in the middle makes blocks that reuse each other's tables."""
    data = base64.b64decode(item["data"])
    compressor = zstandard.ZstdCompressor(level=item["level"], write_checksum=item["checksum"])
    if item["flushes"] == 0:
        return compressor.compress(data)
    stream = compressor.compressobj()
    step = len(data) // (item["flushes"] + 1) + 1
    blocks = [
        stream.compress(data[at : at + step]) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        for at in range(0, len(data), step)
    ]
    return b"".join(blocks) + stream.flush()


def expand(text):
    """None for a frame that the library refuses, or that is cut or followed by more."""
    stream = zstandard.ZstdDecompressor(max_window_size=2**27).decompressobj()
    try:
        data = stream.decompress(base64.b64decode(text))
    except zstandard.ZstdError:
        return None
    return data if stream.eof and not stream.unused_data else None


results = map({"compress": compress, "expand": expand}[sys.argv[1]], json.load(sys.stdin))
json.dump([None if data is None else base64.b64encode(data).decode() for data in results], sys.stdout)
