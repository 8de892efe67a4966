// A page: the contract on the origin private file system, and a write that the page's end cuts short.
import { directoryVolume, readObject, writeObject } from 'tensorwire/volume';
import { volumeContract } from '../../volume/contract.ts';
import { counting } from '../../volume/support.ts';
import { runTests } from './vitest-shim.js';

const folderNamed = async (name) => (await navigator.storage.getDirectory()).getDirectoryHandle(name, { create: true });
const namesIn = async (folder) => (await Array.fromAsync(folder.keys())).sort();

window.actions = {
  runContract() {
    volumeContract(async () => {
      const volume = directoryVolume(await folderNamed(crypto.randomUUID()));
      return { volume, writer: volume };
    });
    return runTests();
  },
  /** Stores an object, and resolves once an overwrite of it is stuck in the middle of a chunk. */
  async stall() {
    const volume = directoryVolume(await folderNamed('kept'));
    await writeObject(volume, counting([4]), { chunks: [2] });
    await new Promise((stalled) => {
      async function* stuck([head]) {
        yield head;
        await new Promise(() => stalled());
      }
      const write = (name, parts, options) => volume.write(name, /-1\.dat/.test(name) ? stuck(parts) : parts, options);
      writeObject({ ...volume, write }, counting([4], 10), { chunks: [2], overwrite: true });
    });
  },
  async readAndReplace() {
    const folder = await folderNamed('kept');
    const { data } = await readObject(directoryVolume(folder));
    await writeObject(directoryVolume(folder), 1, { overwrite: true });
    return { data: [...data], names: await namesIn(folder) };
  },
};
