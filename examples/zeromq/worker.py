"""Answers each batch of images with the same at half the size. Tensors travel as two ZeroMQ frames.

Usage: python worker.py [ENDPOINT]
"""

import io
import pickle
import sys

import torch
import zmq


class DataOnly(pickle.Unpickler):
    """The first frame is only a name and a shape, so a pickle that asks for code is refused."""

    def find_class(self, module: str, name: str) -> None:
        raise pickle.UnpicklingError(f"the first frame names {module}.{name}")


def from_frames(meta: zmq.Frame, data: zmq.Frame) -> torch.Tensor:
    """A view on the data frame."""
    name, shape = DataOnly(io.BytesIO(meta.bytes)).load()
    dtype = getattr(torch, name)
    flat = torch.frombuffer(data.buffer, dtype=dtype) if len(data) else torch.empty(0, dtype=dtype)
    return flat.reshape(shape)


def to_frames(tensor: torch.Tensor) -> list[bytes | memoryview]:
    meta = pickle.dumps((str(tensor.dtype).split(".")[1], tuple(tensor.shape)))
    return [meta, tensor.contiguous().reshape(-1).view(torch.uint8).numpy().data]


def serve(endpoint: str) -> None:
    with zmq.Context() as context, context.socket(zmq.REP) as socket:
        socket.bind(endpoint)
        print(socket.last_endpoint.decode(), flush=True)
        while True:
            request = socket.recv_multipart(copy=False)
            try:
                reply = to_frames(torch.nn.functional.avg_pool2d(from_frames(*request), 2))
            except Exception as error:  # noqa: BLE001
                # Every request must be answered. A reply of one frame is an error.
                reply = [repr(error).encode()]
            socket.send_multipart(reply, copy=False)


if __name__ == "__main__":
    serve(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5555")
