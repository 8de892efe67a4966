// npm run bench [-- suite... --only TEXT --runs N --json FILE --chart FILE]
// A suite is a file in suites/ whose default export is an async generator of rows: { name, micros, ratios, note? }.
// It is given `wanted(name)`, which says whether --only asks for a row. Each suite gets a process of its own.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { drawChart } from './chart.mjs';
import { figure } from './measure.mjs';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    only: { type: 'string', default: '' },
    runs: { type: 'string', default: '1' },
    json: { type: 'string', default: 'build/bench.json' },
    chart: { type: 'string', default: 'build/speed.svg' },
  },
});

function describeRatio({ kind, against, ratio, range, target }) {
  const spread = range ? ` [${range.map(figure).join(' to ')}]` : '';
  const text = `${figure(ratio)}× ${kind === 'speedup' ? 'as fast as' : 'the time of'} ${against}${spread}`;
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

async function rowsOf(suite, onRow) {
  const rows = [];
  const child = fork(fileURLToPath(import.meta.url), [suite, `--only=${values.only}`]);
  child.on('message', (row) => {
    rows.push(row);
    onRow?.(row);
  });
  const [status] = await once(child, 'close');
  if (status !== 0) throw new Error(`the suite ${suite} failed`);
  return rows;
}

const middle = (items, key) => items.toSorted((a, b) => key(a) - key(b))[items.length >> 1];

/** One row of several runs: the median of each time and of each ratio, with the ratio's range. */
function medianRow(rows) {
  const micros = Object.keys(rows[0].micros).map((who) => [who, middle(rows, (row) => row.micros[who]).micros[who]]);
  const ratios = rows[0].ratios.map((_, i) => {
    const all = rows.map((row) => row.ratios[i]);
    const figures = all.map(({ ratio }) => ratio);
    return { ...middle(all, ({ ratio }) => ratio), range: [Math.min(...figures), Math.max(...figures)] };
  });
  return { ...rows[0], micros: Object.fromEntries(micros), ratios };
}

async function measureSuite(suite) {
  if (values.runs === '1') return rowsOf(suite, print);
  const runs = [];
  while (runs.length < Number(values.runs)) runs.push(await rowsOf(suite));
  const rows = runs[0].map((_, i) => medianRow(runs.map((run) => run[i])));
  for (const row of rows) print(row);
  return rows;
}

function save(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  console.log(`Wrote ${path}`);
}

async function runAll() {
  const known = readdirSync(new URL('suites', import.meta.url)).map((file) => file.replace('.mjs', ''));
  const unknown = positionals.find((suite) => !known.includes(suite));
  if (unknown) throw new Error(`no suite is named ${unknown}; the suites are ${known.join(', ')}`);
  const report = { node: process.version, cpu: cpus()[0].model, cores: cpus().length, suites: {} };
  console.log(`Node ${report.node}, ${report.cpu}, ${report.cores} cores`);
  for (const suite of positionals.length > 0 ? positionals : known) {
    console.log(`\n== ${suite}`);
    report.suites[suite] = await measureSuite(suite);
  }
  console.log();
  save(values.json, `${JSON.stringify(report, null, 2)}\n`);
  const { live = [] } = report.suites;
  if (live.length > 0) save(values.chart, drawChart(live, `Node ${report.node}, ${report.cpu}`));
}

await (process.send ? runSuite(positionals[0]) : runAll());
