// What a page and a module worker both do.
import { refusals } from '../suite/check.js';
import * as tw from '../suite/library.js';
import { runSuite } from '../suite/run.js';

const startEcho = () => new Worker(new URL('./web-echo.js', import.meta.url), { type: 'module' });

async function runHere(origins) {
  const violations = [];
  self.addEventListener('securitypolicyviolation', (event) => violations.push(event.blockedURI));
  const results = await runSuite(tw, {
    origins,
    sharesMemory: crossOriginIsolated,
    startEcho,
    outlivesErrors: true,
    hasBitmaps: true,
  });
  return { results, isolated: crossOriginIsolated, violations: [...violations], refuses: refusals() };
}

/** Whether the first encode works, as the code of its error if not. */
function tryEncode() {
  try {
    return tw.encode({ x: Uint8Array.of(1) }).size;
  } catch (error) {
    return error.code;
  }
}

const kept = [];

/** Fills the default pool and keeps a batch in each of its slabs, and takes a shared one too. Gives the kept values. */
function hoard(seed) {
  const x = new Uint8Array(2e6);
  const input = (step) => ({ x: tw.cast(x.fill(step), 'int8', { bias: seed }) });
  for (let step = 0; step < 80; step++) {
    const batch = tw.encode(input(step), { checksum: true });
    if (step % 10 === 0) kept.push(batch);
  }
  const codec = tw.createCodec({ shared: true });
  kept.push(codec.encode(input(80)));
  const values = kept.map(({ bytes }) => tw.decode(bytes).tensor('x').data.at(-1));
  // A pool that is refused a memory goes on without one, so only its figures show it.
  return { values, lastWasPooled: codec.stats().pooled === 1 };
}

export const actions = { runHere, tryEncode, hoard };
