// The model: the n-th channel on one side talks to the n-th on the other and to no other. It gets that one's batches in
// order, all of them unless it left first, and ends as that one did. Messages are delivered when the seed says so.
import { openChannel } from 'tensorwire/worker';
import { expect, test } from 'vitest';
import { seeded } from '../support/random.js';
import { webPorts } from './support.js';

const nextTurn = () => new Promise((resolve) => setImmediate(resolve));

async function play(seed) {
  const random = seeded(seed);
  const [inTransit, sides] = [
    [[], []],
    [[], []],
  ];
  let exited;
  const ports = webPorts(random.pick(['works', 'works', 'throws', 'lost']), (deliver, to) => {
    if (exited === undefined) inTransit[to].push(deliver);
  });

  function open(side) {
    const abort = new AbortController();
    const channel = openChannel(ports[side], { signal: abort.signal, sharedBytes: random.pick([0, 0, 2048]) });
    const end = { channel, abort, name: `${side}.${sides[side].length}`, sent: [], got: [] };
    sides[side].push(end);
    (async () => {
      for await (using batch of channel) end.got.push(batch.meta);
      return 'done';
    })()
      .catch((error) => error.cause ?? error.code ?? error)
      .then((outcome) => Object.assign(end, { outcome }));
  }
  function leave(end, how) {
    if (end.left || end.outcome) return;
    end.left = how;
    if (how === 'done') end.channel.close();
    else end.abort.abort(how);
  }
  function send(end) {
    const meta = `${end.name} #${end.sent.length}`;
    if (!end.left && !end.outcome) end.sent.push(meta);
    end.channel.send({ x: new Uint8Array(random.pick([1, 3000])) }, { meta }).catch(() => {});
  }
  async function settle() {
    do {
      for (const queue of inTransit) while (queue.length > 0) queue.shift()();
      for (let turn = 0; turn < 3; turn++) await nextTurn();
    } while (inTransit.some((queue) => queue.length > 0));
  }

  for (let step = random.int(5, 50); step > 0; step--) {
    const side = random.int(0, 1);
    const end = random.int(0, 3) ? sides[side].at(-1) : random.pick(sides[side]);
    const action = random.pick(['open', 'send', 'send', 'close', 'abort', 'deliver', 'deliver', 'deliver']);
    if (action === 'deliver') for (let count = random.int(1, 4); count > 0; count--) inTransit[side].shift()?.();
    else if (action === 'open' || !end) open(side);
    else if (action === 'send') send(end);
    else leave(end, action === 'close' ? 'done' : `reason of ${end.name}`);
    await nextTurn();
  }
  if (random.int(0, 2) === 0) {
    // What a side posted before its exit still arrives, and then the news of the exit.
    exited = random.int(0, 1);
    inTransit[exited].length = 0;
    inTransit[1 - exited].push(() => ports[1 - exited].dispatchEvent(new Event('close')));
  } else {
    for (const side of [0, 1]) while (sides[side].length < sides[1 - side].length) open(side);
    await settle();
    for (const [n, end] of sides[0].entries()) leave(random.pick([end, sides[1][n]]), 'done');
  }
  await settle();
  return { sides, exited };
}

test('seeded orders of open, send, abort, close and exit on both ends follow the model', async () => {
  let delivered = 0;
  for (let seed = 0; seed < 600; seed++) {
    const { sides, exited } = await play(seed);
    for (const side of [0, 1].filter((side) => side !== exited)) {
      for (const [n, { name, got, left, outcome }] of sides[side].entries()) {
        const peer = sides[1 - side][n] ?? { sent: [] };
        const isWhole = !left && (exited === undefined || outcome !== 'CLOSED');
        const place = `seed ${seed}, channel ${name}`;
        expect(got, place).toEqual(isWhole ? peer.sent : peer.sent.slice(0, got.length));
        expect(left ? [left] : [peer.left, ...(exited === undefined ? [] : ['CLOSED'])], place).toContain(
          outcome ?? 'hangs',
        );
        delivered += got.length;
      }
    }
  }
  expect(delivered).toBeGreaterThan(500);
});
