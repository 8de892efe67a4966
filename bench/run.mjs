// npm run bench [-- suite... --only TEXT --json FILE]
// A suite is a file in suites/ whose default export is an async generator of rows: { name, micros, ratios, note? }.
// It is given `wanted(name)`, which says whether --only asks for a row. Each suite gets a process of its own.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { only: { type: 'string', default: '' }, json: { type: 'string', default: 'build/bench.json' } },
});

const figure = (value) => Number(value.toPrecision(3)).toLocaleString('en-US', { maximumFractionDigits: 3 });

function describeRatio({ kind, against, ratio, target }) {
  const text = `${figure(ratio)}× ${kind === 'speedup' ? 'as fast as' : 'the time of'} ${against}`;
  if (target === undefined) return text;
  const met = kind === 'speedup' ? ratio >= target : ratio <= target;
  return `${text} (target ${kind === 'speedup' ? '≥' : '≤'} ${target}: ${met ? 'met' : 'MISSED'})`;
}

function print({ name, micros, ratios, note }) {
  const times = Object.entries(micros).map(([who, time]) => `${who} ${figure(time)}`);
  const lines = [`µs: ${times.join(', ')}`, ...ratios.map(describeRatio), ...(note ? [note] : [])];
  console.log(`${name}\n${lines.map((line) => `    ${line}`).join('\n')}`);
}

async function runSuite(suite) {
  const { default: rows } = await import(`./suites/${suite}.mjs`);
  for await (const row of rows({ wanted: (name) => name.includes(values.only) })) {
    await new Promise((sent) => process.send(row, sent));
  }
  process.disconnect();
}

async function runAll() {
  const known = readdirSync(new URL('suites', import.meta.url)).map((file) => file.replace('.mjs', ''));
  const unknown = positionals.find((suite) => !known.includes(suite));
  if (unknown) throw new Error(`no suite is named ${unknown}; the suites are ${known.join(', ')}`);
  const report = { node: process.version, cpu: cpus()[0].model, cores: cpus().length, suites: {} };
  console.log(`Node ${report.node}, ${report.cpu}, ${report.cores} cores`);
  for (const suite of positionals.length > 0 ? positionals : known) {
    console.log(`\n== ${suite}`);
    const rows = [];
    const child = fork(fileURLToPath(import.meta.url), [suite, `--only=${values.only}`]);
    child.on('message', (row) => {
      rows.push(row);
      print(row);
    });
    const [status] = await once(child, 'close');
    if (status !== 0) process.exitCode = 1;
    report.suites[suite] = rows;
  }
  mkdirSync(dirname(values.json), { recursive: true });
  writeFileSync(values.json, `${JSON.stringify(report, null, 2)}\n`);
  console.log(`\nThe figures are also in ${values.json}`);
}

await (process.send ? runSuite(positionals[0]) : runAll());
