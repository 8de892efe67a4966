// Starts server.py, sends it batches of points, and prints what its model says of each.
//   node examples/model-server/client.mjs
// PYTHON names an interpreter that has torch and numpy.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { decode, encode, tensor } from 'tensorwire';

async function classify(url, id, points) {
  const request = encode({ points: tensor(Float32Array.from(points.flat()), [points.length, 2]) }, { meta: { id } });
  const response = await fetch(url, { method: 'POST', body: request.bytes });
  request.release();
  if (!response.ok) throw new Error(`the server answered ${response.status}: ${await response.text()}`);

  const reply = decode(await response.arrayBuffer());
  const logits = reply.tensor('logits').data;
  for (const [row, point] of points.entries()) {
    const place = logits[row * 2 + 1] > logits[row * 2] ? 'inside' : 'outside';
    console.log(`request ${reply.meta.id}: (${point.join(', ')}) is ${place} the circle`);
  }
}

const script = fileURLToPath(new URL('server.py', import.meta.url));
const server = spawn(process.env.PYTHON ?? 'python3', ['-B', script], { stdio: ['ignore', 'pipe', 'inherit'] });
try {
  await once(server, 'spawn');
  const { value: url } = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
  if (!url) throw new Error('the server did not start; set PYTHON to an interpreter that has torch and numpy');
  const points = [0, 0.4, -0.5, 0.9, -1.3].map((x) => [x, x]);
  await classify(url, 1, points.slice(0, 2));
  await classify(url, 2, points.slice(2));
} finally {
  server.kill();
}
