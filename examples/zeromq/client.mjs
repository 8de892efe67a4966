// Sends batches of images to worker.py, and prints what PyTorch made of them.
// Usage: node client.mjs [ENDPOINT]
import { cast, permute, tensor } from 'tensorwire';
import { decodeFrames, encodeFrames } from 'tensorwire/formats';
import { Request } from 'zeromq';

const socket = new Request({ receiveTimeout: 60_000, linger: 0 });
socket.connect(process.argv[2] ?? 'tcp://127.0.0.1:5555');

async function ask(input) {
  // send() resolves once the message is queued, and ZeroMQ reads a large frame later. The data frame of a contiguous
  // tensor is a view on it, so that tensor must stay unchanged, and its Batch unreleased, until the reply has come.
  await socket.send(encodeFrames(input));
  const reply = await socket.receive();
  if (reply.length === 1) throw new Error(`the worker failed: ${reply[0]}`);
  return decodeFrames(reply);
}

function report(label, { dtype, shape, data }) {
  const mean = data.reduce((sum, value) => sum + value, 0) / data.length;
  console.log(`${label}: ${dtype}[${shape.join(', ')}], mean ${mean}`);
}

try {
  // One array serves every request with no copy, because each reply proves that the worker has all of it.
  const images = tensor(new Float32Array(8 * 3 * 224 * 224), [8, 3, 224, 224]);
  for (let step = 1; step <= 3; step++) {
    images.data.fill(step);
    report(`step ${step}`, await ask(images));
  }

  // A view or a recipe is written to new memory, here from bytes in NHWC order to scaled floats in NCHW.
  const bytes = Uint8Array.from({ length: 2 * 16 * 16 * 3 }, (_, index) => index % 256);
  const photos = permute(tensor(bytes, [2, 16, 16, 3]), [0, 3, 1, 2]);
  report('photos', await ask(cast(photos, 'float32', { scale: 1 / 256 })));
} finally {
  socket.close();
}
