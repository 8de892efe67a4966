"""Stand-ins for four servers, under /triton, /kserve, /mlserver and /openvino, with the habits that each documents.

Each echoes its inputs. The script prints its port, and serves on 127.0.0.1 until its input closes.
"""

import gzip
import json
import math
import struct
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from tritonclient.utils import deserialize_bytes_tensor, triton_to_np_dtype

LENGTH = "Inference-Header-Content-Length"


def require(condition, reason):
    if not condition:
        raise ValueError(reason)


def read_input(server, tensor, rest):
    """Gives the elements as an array, and the bytes that are left."""
    name, datatype = tensor["name"], tensor["datatype"]
    size = tensor.get("parameters", {}).get("binary_data_size")
    require(server != "kserve" or datatype != "BF16", "unsupported datatype BF16")
    require((size is None) == ("data" in tensor), f"{name} needs exactly one of data and binary_data_size")
    dtype = np.uint16 if datatype == "BF16" else triton_to_np_dtype(datatype)
    if size is None:
        require(datatype not in ("FP16", "BF16"), f"{datatype} cannot be JSON")
        array = np.array([item.encode() for item in tensor["data"]] if datatype == "BYTES" else tensor["data"], dtype)
    else:
        raw, rest = rest[:size], rest[size:]
        array = deserialize_bytes_tensor(raw) if datatype == "BYTES" else np.frombuffer(raw, dtype)
    require(array.size == math.prod(tensor["shape"]), f"{name} does not fill its shape")
    return array, rest


def write_output(tensor, array, is_binary):
    described = {key: tensor[key] for key in ("name", "datatype", "shape")}
    is_text = tensor["datatype"] == "BYTES"
    if not is_binary:
        return {
            **described,
            "parameters": None,
            "data": [x.decode() for x in array] if is_text else array.tolist(),
        }, b""
    raw = b"".join(struct.pack("<I", len(item)) + item for item in array) if is_text else array.tobytes()
    return {**described, "parameters": {"binary_data_size": len(raw)}}, raw


def infer(server, length, body):
    """Gives the response's JSON, and its binary parts."""
    end = len(body) if length is None or server == "mlserver" else int(length)
    refuse_constant = (lambda word: require(False, f"{word} is not JSON")) if server == "kserve" else None
    request, rest = json.loads(body[:end].decode(), parse_constant=refuse_constant), body[end:]
    read = {}
    for tensor in request["inputs"]:
        array, rest = read_input(server, tensor, rest)
        read[tensor["name"]] = tensor, array
    require(server == "kserve" or not rest, "unexpected additional input data")
    # A listed output is JSON unless its own entry says otherwise.
    forms = {out["name"]: out.get("parameters", {}).get("binary_data") for out in request.get("outputs", [])}
    forms = forms or dict.fromkeys(read, request.get("parameters", {}).get("binary_data_output"))
    written = [write_output(*read[name], is_binary) for name, is_binary in forms.items()]
    response = {"model_name": "echo", "outputs": [described for described, _ in written]}
    if server in ("kserve", "mlserver"):
        response.update(id=request.get("id"), model_version=None, parameters=None)
    elif "id" in request:
        response["id"] = request["id"]
    return json.dumps(response).encode(), [raw for described, raw in written if "data" not in described]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.path.split("/")[1]
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, headers = 200, {}
        try:
            require(self.path == f"/{server}/v2/models/echo/infer", "Request for unknown model")
            text, parts = infer(server, self.headers[LENGTH], body)
        except ValueError as error:
            status, text, parts = 400, json.dumps({"error": str(error)}).encode(), []
        if parts:
            headers[LENGTH] = len(text)
        answer = text + b"".join(parts)
        if server == "mlserver" or (server == "triton" and "gzip" in self.headers.get("Accept-Encoding", "")):
            answer, headers["Content-Encoding"] = gzip.compress(answer), "gzip"
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(answer)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


listener = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=listener.serve_forever, daemon=True).start()
print(listener.server_port, flush=True)
sys.stdin.read()
