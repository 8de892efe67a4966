// Folder to LMDB against the Python program, and random records against py-lmdb with pyarrow 11.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { loadBatches, openDataset } from 'tensorwire/dataset';
import { cost, lowerQuartile, speedup } from '../measure.mjs';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const TOOLS = process.env.TENSORWIRE_TOOLS ?? join(homedir(), '.cache', 'tensorwire');
const PYTHON = join(TOOLS, 'python-legacy', 'bin', 'python');
const PROGRAM = join(process.env.TENSORWIRE_SHARED ?? here('../../../shared'), 'reference', 'cris_folder2lmdb.py');
const CLI = here('../../dist/cli.js');
const PEER = here('../dataset_peer.py');
const absent = [PYTHON, PROGRAM].find((path) => !existsSync(path));
const NO_PEER = `NO PYTHON PEER, SO THE TARGET IS NOT CHECKED: ${absent} is missing`;

const RECORDS = 5000;
const IMAGE_BYTES = 120_000;
const MASK_BYTES = 3000;
const READS = RECORDS;
const MAX_MEGABYTES = 200;
/** Makes a Node process print its peak memory in kB. `maxRSS` would count that of the process that started it. */
const REPORT_PEAK = `data:text/javascript,${encodeURIComponent(`
  import { readFileSync } from 'node:fs';
  const onLinux = () => readFileSync('/proc/self/status', 'utf8').split('VmHWM:')[1];
  process.on('exit', () => console.error(process.platform === 'linux' ? onLinux() : process.resourceUsage().maxRSS));
`)}`;

function writeAnnotations(path, count, fileCount) {
  const items = Array.from({ length: count }, (_, i) => ({
    img_name: `${i % fileCount}.jpg`,
    segment_id: i % fileCount,
    cat: i % 80,
    sentences_num: 2,
    sentences: [{ sent: `the person on the left ${i}` }, { sent: 'a woman in a red coat' }],
  }));
  writeFileSync(path, JSON.stringify(items));
}

function writeInput(folder, fileCount, imageBytes, maskBytes) {
  const noise = randomBytes(imageBytes + fileCount);
  for (const name of ['images', 'masks']) mkdirSync(join(folder, name), { recursive: true });
  for (let i = 0; i < fileCount; i++) {
    writeFileSync(join(folder, 'images', `${i}.jpg`), noise.subarray(i, i + imageBytes));
    writeFileSync(join(folder, 'masks', `${i}.png`), noise.subarray(i, i + maskBytes));
  }
}

/** A whole process, from its start to a synced dataset. */
function convert(folder, command, output, json = 'train.json') {
  rmSync(join(folder, output), { recursive: true, force: true });
  const args = [...command.slice(1), '-j', json, '-i', 'images', '-m', 'masks', '-o', output];
  const start = performance.now();
  const { status, stderr } = spawnSync(command[0], args, { cwd: folder, encoding: 'utf8' });
  assert.equal(status, 0, stderr);
  return { micros: (performance.now() - start) * 1000, megabytes: Math.round(Number.parseInt(stderr, 10) / 1000) };
}

const ours = (folder, json) =>
  convert(folder, [process.execPath, '--import', REPORT_PEAK, CLI, 'folder2lmdb'], 'ours', json);
const theirs = (folder) => convert(folder, [PYTHON, '-B', PROGRAM], 'theirs');

function checkSameRecords(folder) {
  const [a, b] = ['ours', 'theirs'].map((name) => openDataset(join(folder, name, 'train.lmdb')));
  assert.deepEqual([...a.keys()], [...b.keys()]);
  for (const key of a.keys()) assert.deepEqual(a.get(key), b.get(key));
  a.close();
  b.close();
}

function conversionRow(folder) {
  const rounds = Array.from({ length: 5 }, () => [ours(folder), absent ? undefined : theirs(folder)]);
  const micros = { tensorwire: lowerQuartile(rounds.map(([run]) => run.micros)) };
  const peak = Math.max(...rounds.map(([run]) => run.megabytes));
  const note = `peak memory ${peak} MB (target < ${MAX_MEGABYTES}: ${peak < MAX_MEGABYTES ? 'met' : 'MISSED'})`;
  if (absent) return { micros, ratios: [], note: `${note}; ${NO_PEER}` };
  checkSameRecords(folder);
  micros.Python = lowerQuartile(rounds.map(([, run]) => run.micros));
  return { micros, ratios: [speedup('the Python program', micros.Python, micros.tensorwire, 2)], note };
}

function datasetIn(folder) {
  const path = join(folder, 'ours', 'train.lmdb');
  if (!existsSync(path)) ours(folder);
  return path;
}

function readRow(folder) {
  const path = datasetIn(folder);
  const dataset = openDataset(path);
  // Both sides read from the page cache, which one pass from front to back fills.
  for (let index = 0; index < RECORDS; index++) dataset.get(index);
  const indices = Array.from({ length: READS }, (_, i) => (i * 7919) % RECORDS);
  const digest = createHash('sha256');
  for (const index of indices.slice(0, 100)) digest.update(dataset.get(index).get('img'));
  const expected = { digest: digest.digest('hex'), total: READS * (IMAGE_BYTES + MASK_BYTES) };
  const ways = Object.entries({ tensorwire: undefined, 'tensorwire with into': { into: new Uint8Array(2 ** 17) } });
  const samples = {};
  const keep = (name, time) => {
    samples[name] = [...(samples[name] ?? []), time];
  };
  for (let round = 0; round < 4; round++) {
    for (const [name, options] of [...ways, ...ways, ...ways]) {
      let total = 0;
      const start = performance.now();
      for (const index of indices) {
        const record = dataset.get(index, options);
        total += record.get('img').length + record.get('mask').length;
      }
      keep(name, ((performance.now() - start) * 1000) / READS);
      assert.equal(total, expected.total);
    }
    if (absent) continue;
    const { micros, ...found } = JSON.parse(
      execFileSync(PYTHON, ['-B', PEER, path], { input: JSON.stringify(indices) }),
    );
    assert.deepEqual(found, expected);
    for (const [name, times] of Object.entries(micros)) for (const time of times) keep(name, time);
  }
  dataset.close();
  const micros = Object.fromEntries(Object.entries(samples).map(([name, times]) => [name, lowerQuartile(times)]));
  if (absent) return { micros, ratios: [], note: NO_PEER };
  const against = (name, target) => speedup(name, micros[name], micros.tensorwire, target);
  const reused = speedup('py-lmdb, with into', micros['py-lmdb'], micros['tensorwire with into'], 2);
  return { micros, ratios: [against('py-lmdb', 2), against('py-lmdb with buffers=True'), reused] };
}

async function loaderRow(folder) {
  const dataset = openDataset(datasetIn(folder));
  const times = [];
  for (let epoch = 0; epoch < 4; epoch++) {
    let count = 0;
    const start = performance.now();
    for await (const batch of loadBatches(dataset, { batchSize: 32, shuffle: true, epoch })) {
      count += batch.list('img').length;
      batch.release();
    }
    times.push(((performance.now() - start) * 1000) / RECORDS);
    assert.equal(count, RECORDS);
  }
  assert.deepEqual(Buffer.from(dataset.get(7).get('img')), readFileSync(join(folder, 'images', '7.jpg')));
  dataset.close();
  return { micros: { tensorwire: lowerQuartile(times) }, ratios: [] };
}

/** With small files, so that the cost of each record is not hidden by the disk's. */
function growthRow(folder) {
  writeInput(folder, 1000, 4000, 100);
  const [few, many] = [20_000, 200_000].map((count) => {
    writeAnnotations(join(folder, 'grow.json'), count, 1000);
    return ours(folder, 'grow.json');
  });
  return {
    micros: { '20,000': few.micros, '200,000': many.micros },
    ratios: [cost('a tenth of the records', few.micros, many.micros, 11)],
    note: `peak memory ${few.megabytes} MB and ${many.megabytes} MB`,
  };
}

export default async function* ({ wanted }) {
  const folder = mkdtempSync(join(tmpdir(), 'tensorwire-'));
  const rows = Object.entries({
    'folder to LMDB, 5,000 records of 125 kB': conversionRow,
    'random record, decoded': readRow,
    'shuffled batches of 32, per record': loaderRow,
    'ten times the records': () => growthRow(join(folder, 'small')),
  });
  try {
    writeInput(folder, RECORDS, IMAGE_BYTES, MASK_BYTES);
    writeAnnotations(join(folder, 'train.json'), RECORDS, RECORDS);
    // Otherwise the system writes the input out during the first rounds.
    spawnSync('sync');
    for (const [name, measure] of rows) if (wanted(name)) yield { name, ...(await measure(folder)) };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
