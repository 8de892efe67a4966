// `tensorwire convert model.pt model.safetensors` on 2 GB, with the input in the page cache.
// Ours is a whole process, which also checks the CRCs and syncs its output. Python does neither of itself.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { PYTHON } from '../kernel-peers.mjs';
import { lowerQuartile, speedup } from '../measure.mjs';

const BINARY = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));
const PEER = fileURLToPath(new URL('../../test/interop/python/torch_peer.py', import.meta.url));
const REPORT_MEMORY = 'data:text/javascript,process.on("exit",()=>console.log(process.resourceUsage().maxRSS))';
const ROUNDS = 3;

/** Prints the microseconds of the conversion alone, and of the sync after it. Mapping is torch's fastest way. */
const CONVERT = `
import os, sys, time, torch, safetensors.torch
start = time.perf_counter()
safetensors.torch.save_file(torch.load(sys.argv[1], weights_only=True, mmap=True), sys.argv[2])
saved = time.perf_counter()
os.fsync(os.open(sys.argv[2], os.O_RDWR))
print((saved - start) * 1e6, (time.perf_counter() - saved) * 1e6)`;

function timed(program, ...args) {
  const start = performance.now();
  const output = execFileSync(program, args, { encoding: 'utf8', env: {} });
  return { micros: (performance.now() - start) * 1000, lastLine: output.trim().split('\n').at(-1) };
}

export default async function* rows({ wanted }) {
  const name = 'convert, 2 GB from torch.save to safetensors';
  if (!wanted(name) || !existsSync(PYTHON)) return;
  const folder = mkdtempSync(join(tmpdir(), 'tensorwire-'));
  const [input, output] = ['model.pt', 'model.safetensors'].map((file) => join(folder, file));
  try {
    timed(PYTHON, '-B', PEER, 'large', input);
    const samples = [];
    let kilobytes = 0;
    for (let round = 0; round < ROUNDS; round++) {
      const python = timed(PYTHON, '-c', CONVERT, input, output);
      const [converting, syncing] = python.lastLine.split(' ').map(Number);
      rmSync(output);
      const ours = timed(process.execPath, '--import', REPORT_MEMORY, BINARY, 'convert', input, output);
      kilobytes = Math.max(kilobytes, Number(ours.lastLine));
      if (round === 0) assert.equal(timed(PYTHON, '-B', PEER, 'same', input, output).lastLine, 'true');
      rmSync(output);
      samples.push({
        tensorwire: ours.micros,
        'a Python process': python.micros - syncing,
        'torch.load and save_file alone': converting,
        'those two and a sync': converting + syncing,
      });
    }
    const names = Object.keys(samples[0]);
    const micros = Object.fromEntries(names.map((who) => [who, lowerQuartile(samples.map((sample) => sample[who]))]));
    const ratios = names.slice(1).map((who) => speedup(who, micros[who], micros.tensorwire, 1));
    yield { name, micros, ratios, note: `it held ${Math.round((kilobytes * 1024) / 1e6)} MB` };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
