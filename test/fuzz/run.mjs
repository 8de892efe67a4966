// npm run fuzz -- [--seconds N | --count N] [--seed N] [--parser NAME]... [--from N]
// README.md beside this file describes it.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { parseArgs } from 'node:util';
import { bundleWorker, OUT } from './bundle.mjs';
import { CAPS, WatchedWorker } from './watched-worker.mjs';

const DEFAULT_SECONDS = 1800;
const TURN_MS = 100;
/** One fault is met again and again, so a parser drops out after this many findings. */
const MOST_FINDINGS = 3;

function quit(problem) {
  console.error(problem);
  process.exit(2);
}

const text = { type: 'string' };
const { values } = parseArgs({
  options: { seconds: text, count: text, seed: text, from: text, parser: { ...text, multiple: true } },
});

function numberOption(name, fallback) {
  if (values[name] === undefined) return fallback;
  return /^\d+$/.test(values[name]) ? Number(values[name]) : quit(`--${name} takes a whole number`);
}

const seed = numberOption('seed', Math.floor(Math.random() * 2 ** 31));
const from = numberOption('from', 0);
const until = from + numberOption('count', Number.POSITIVE_INFINITY);
const seconds = numberOption('seconds', values.count ? Number.POSITIVE_INFINITY : DEFAULT_SECONDS);

const worker = new WatchedWorker(await bundleWorker(), seed, CAPS);
const known = await worker.start();
const parsers = values.parser ?? known;
if (!parsers.every((parser) => known.includes(parser))) quit(`--parser takes one of ${known.join(', ')}`);

/** Starts the worker again if the request ends it. */
async function ask(request, onFailure) {
  try {
    return await worker.ask(request);
  } catch (error) {
    const answer = onFailure(error, worker.progress[0]);
    await worker.start();
    return answer;
  }
}

async function report(parser, index, problem) {
  console.log(`\nFINDING in ${parser}, seed ${seed}, input ${index}: ${problem}`);
  console.log(`  again: npm run fuzz -- --parser ${parser} --seed ${seed} --from ${index} --count 1`);
  const folder = join(OUT, 'findings');
  mkdirSync(folder, { recursive: true });
  for (const [place, bytes] of (await ask({ parser, inputAt: index }, () => [])).entries()) {
    const path = join(folder, `${parser}-${seed}-${index}.${place}.bin`);
    writeFileSync(path, bytes);
    console.log(`  saved: ${relative('.', path)}`);
  }
}

async function takeTurn(tally) {
  const { parser } = tally;
  const { next, accepted, problem } = await ask(
    { parser, from: from + tally.inputs, until, milliseconds: TURN_MS },
    (error, index) => ({ next: index + 1, accepted: 0, problem: error.message }),
  );
  tally.inputs = next - from;
  tally.accepted += accepted;
  if (problem === undefined) return;
  tally.findings++;
  await report(parser, next - 1, problem);
}

console.log(`Fuzzing ${parsers.length} parsers with seed ${seed}`);
const tallies = parsers.map((parser) => ({ parser, inputs: 0, accepted: 0, findings: 0 }));
const isOpen = ({ inputs, findings }) => from + inputs < until && findings < MOST_FINDINGS;
let deadline = performance.now() + seconds * 1000;
process.once('SIGINT', () => {
  deadline = 0;
});
while (performance.now() < deadline && tallies.some(isOpen)) {
  for (const tally of tallies.filter(isOpen)) await takeTurn(tally);
}
await worker.stop();

const COLUMNS = ['inputs', 'accepted', 'findings'];
const sum = (column) => tallies.reduce((total, tally) => total + tally[column], 0);
const printRow = (name, cells) => console.log(name.padEnd(14) + cells.map((cell) => `${cell}`.padStart(11)).join(''));
printRow('\nparser'.padEnd(15), COLUMNS);
for (const tally of tallies)
  printRow(
    tally.parser,
    COLUMNS.map((column) => tally[column]),
  );
printRow('all', COLUMNS.map(sum));
process.exitCode = sum('findings') > 0 ? 1 : 0;
