// From the start of `import` to the end of the first encode, each time in a new process.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { cost, lowerQuartile } from '../measure.mjs';

const ROUNDS = 21;
const BUDGET_MICROS = 15_000;
const PROBE = fileURLToPath(new URL('../first-use.mjs', import.meta.url));

const CONTENDERS = ['tensorwire', 'msgpackr', 'cbor-x'];

export default async function* startup({ wanted }) {
  const name = 'import and first encode';
  if (!wanted(name)) return;
  const samples = Object.fromEntries(CONTENDERS.map((library) => [library, []]));
  for (let round = 0; round < ROUNDS; round++) {
    for (const library of CONTENDERS)
      samples[library].push(JSON.parse(execFileSync(process.execPath, [PROBE, library])));
  }
  const typical = (library, step) => lowerQuartile(samples[library].map((sample) => sample[step]));
  const micros = Object.fromEntries(CONTENDERS.map((library) => [library, typical(library, 'total')]));
  yield {
    name,
    micros,
    ratios: [cost('the budget of 15 ms', BUDGET_MICROS, micros.tensorwire, 1)],
    note: `the import alone takes ${Math.round(typical('tensorwire', 'imported'))} µs`,
  };
}
