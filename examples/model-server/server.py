"""Serves a small torch model over HTTP, on this machine only. It prints its URL once it is ready.

python server.py [PORT]
"""

import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import torch

# In a clone, this stands in for `pip install ./python`.
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python" / "src"))
import tensorwire

MAX_BODY_BYTES = 2**26


class Inside(torch.nn.Module):
    """Learns whether a point lies inside the unit circle."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.output = torch.nn.Linear(2, 32), torch.nn.Linear(32, 2)

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        return self.output(self.hidden(points).relu())


def train() -> Inside:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = Inside()
    for _ in range(400):
        points = torch.rand(256, 2) * 3 - 1.5
        model.zero_grad()
        torch.nn.functional.cross_entropy(model(points), (points.norm(dim=1) < 1).long()).backward()
        for weights in model.parameters():
            weights.data -= 0.3 * weights.grad
    return model.requires_grad_(False)


def infer(body: bytearray) -> bytes:
    batch = tensorwire.decode(body, as_torch=True, copy=False)
    return tensorwire.encode({"logits": model(**batch)}, meta=batch.meta)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self) -> bytearray:
        """torch's views need writable memory, so the body goes into a bytearray."""
        length = int(self.headers.get("Content-Length", -1))
        if not 0 <= length <= MAX_BODY_BYTES:
            raise ValueError(f"expected a Content-Length of at most {MAX_BODY_BYTES}")
        body = bytearray(length)
        if self.rfile.readinto(body) != length:
            raise ValueError("the body ends early")
        return body

    def do_POST(self) -> None:
        try:
            status, kind, reply = 200, "application/vnd.apache.arrow.stream", infer(self.read_body())
        except (ValueError, TypeError, RuntimeError) as error:  # a bad message, or names or shapes that do not fit
            status, kind, reply = 400, "text/plain; charset=utf-8", str(error).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(reply)))
        if status != 200:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(reply)


if __name__ == "__main__":
    model = train()
    with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 0), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()
