"""Calls the server at argv[1] with Triton's client, and prints as JSON what it sent and what it saw."""

import json
import sys

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

NUMERIC = ["BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64"]
BINARY_ONLY = ("FP16", "BF16", "raw")


def extremes(datatype):
    dtype = np.dtype(triton_to_np_dtype(datatype))
    if dtype.kind == "b":
        return np.array([[1, 0, 1]], dtype)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        return np.array([[info.max, info.smallest_subnormal, 0.1], [-0.0, np.nan, -np.inf]], dtype)
    info = np.iinfo(dtype)
    return np.array([[info.min, info.max, info.max - 2]], dtype)


# From each name to its datatype and values. The client takes BF16 as float32.
TENSORS = {
    **{datatype: (datatype, extremes(datatype)) for datatype in NUMERIC},
    "BF16": ("BF16", np.array([1.5, -(2.0**100), np.inf], np.float32)),
    "BYTES": ("BYTES", np.array([['größe "画像"\n'.encode(), b""]], object)),
    "raw": ("BYTES", np.array([b"\xff\x00\xfe"], object)),
    "scalar": ("INT32", np.array(-7, np.int32)),
    "empty": ("FP64", np.zeros((0, 3))),
}


def inputs(names, is_binary):
    return [
        triton.InferInput(name, list(array.shape), datatype).set_data_from_numpy(array, binary_data=is_binary(name))
        for name, (datatype, array) in ((name, TENSORS[name]) for name in names)
    ]


def elements(array):
    """Each element in hex, as it lies in memory."""
    if array.dtype == object:
        return [(item.encode() if isinstance(item, str) else item).hex() for item in array.flat]
    return [item.tobytes().hex() for item in array.flat]


def echo(client, names, is_binary, lists_outputs=True, **options):
    outputs = [triton.InferRequestedOutput(name, binary_data=is_binary(name)) for name in names]
    result = client.infer("echo", inputs(names, is_binary), outputs=outputs if lists_outputs else None, **options)
    for name in names:
        datatype, sent = TENSORS[name]
        got, described = result.as_numpy(name), result.get_output(name)
        assert (described["datatype"], "data" not in described) == (datatype, is_binary(name)), described
        assert (got.dtype, got.shape, elements(got)) == (sent.dtype, sent.shape, elements(sent)), (name, got, sent)
    return result.get_response().get("id")


def refusal(call):
    try:
        call()
    except InferenceServerException as error:
        return [error.status(), error.message()]


def request_body(is_binary, names, **options):
    body, length = triton.InferenceServerClient.generate_request_body(inputs(names, lambda _: is_binary), **options)
    return {"body": body.hex(), "headerLength": length}


def main():
    client = triton.InferenceServerClient(sys.argv[1])
    names = list(TENSORS)
    textual = [name for name in names if name not in BINARY_ONLY]
    large = triton.InferInput("x", [2**22], "FP32").set_data_from_numpy(np.zeros(2**22, np.float32))
    report = {
        "tensors": {name: [kind, array.shape, elements(array)] for name, (kind, array) in TENSORS.items()},
        "ids": [
            echo(client, names, lambda _: True, lists_outputs=False, request_id="binary"),
            echo(client, textual, lambda _: False, request_id="json"),
            echo(client, names, lambda name: name in BINARY_ONLY or "U" in name, request_id="mixed"),
            echo(client, names, lambda _: True, request_id="gzip", request_compression_algorithm="gzip"),
            echo(client, names, lambda _: True, request_id="deflate", request_compression_algorithm="deflate"),
            echo(client, names, lambda _: True, request_id="sequence", model_version="1", sequence_id=2**64 - 1),
        ],
        "refusals": [
            refusal(lambda: client.infer("typed", inputs(["INT8"], lambda _: True))),
            refusal(lambda: client.infer("absent", [])),
            refusal(lambda: client.infer("echo", [large])),
            refusal(lambda: client.infer("echo", [large], request_compression_algorithm="gzip")),
        ],
        "health": [
            client.is_server_live(),
            client.is_server_ready(),
            client.is_model_ready("echo", "1"),
            client.is_model_ready("absent"),
        ],
        "server": client.get_server_metadata(),
        "model": client.get_model_metadata("typed"),
        "bodies": {
            "binary": request_body(True, names, request_id="a"),
            "listed": request_body(True, names, outputs=[triton.InferRequestedOutput("y")], parameters={"top": 5}),
            "json": request_body(False, textual),
        },
    }
    json.dump(report, sys.stdout)


main()
