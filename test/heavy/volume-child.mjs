// The processes of volume.test.ts: node volume-child.mjs huge|rewrite FOLDER
import { existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { folderVolume } from 'tensorwire/node';
import { readObject, writeObject } from 'tensorwire/volume';

const [task, folder] = process.argv.slice(2);
const volume = folderVolume(folder);

/** On Linux, maxRSS starts from the size of the parent process. */
function peakBytes() {
  const status = existsSync('/proc/self/status') ? readFileSync('/proc/self/status', 'utf8') : '';
  return 1024 * Number(/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? process.resourceUsage().maxRSS);
}

/** Every element holds its own index. Each block is new memory, as a careless producer's would be. */
async function huge() {
  const [rows, width, step] = [1_250_000, 1000, 5000];
  async function* blocks() {
    for (let row = 0; row < rows; row += step) {
      const data = new Int32Array(step * width);
      for (let i = 0; i < data.length; i++) data[i] = row * width + i;
      yield { data, shape: [step, width] };
    }
  }
  const { shape } = await writeObject(volume, blocks());
  let [wrong, checked] = [0, 0];
  const check = async (slices, first, stride) => {
    const { data } = await readObject(volume, { slices });
    for (let i = 0; i < data.length; i++) if (data[i] !== first + i * stride) wrong++;
    checked += data.length;
  };
  for (let row = 0; row < rows; row += step) await check([[row, row + step]], row * width, 1);
  await check([null, [7, 8]], 7, width);
  console.log(JSON.stringify({ shape, wrong, checked, peakBytes: peakBytes() }));
}

/** Writes one version after another until it is killed. All the elements of a version are equal. */
async function rewrite() {
  for (let version = process.pid * 1000; ; version++) {
    const value = { data: new Int32Array(64 * 1024).fill(version), shape: [64, 1024] };
    await writeObject(volume, value, { chunks: [2 + (version % 3), 512], overwrite: true });
    console.log(version);
    await sleep(50);
  }
}

await { huge, rewrite }[task]();
