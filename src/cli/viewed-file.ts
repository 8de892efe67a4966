// The file that `view` serves, which may be rewritten while it does.
import type { Input } from '../files/open.js';
import { type ByteSource, openBytes } from '../io/byte-source.js';
import { META_FILE } from '../io/grid.js';
import { hasCode } from '../io/range-reader.js';
import { fileOf } from '../volume/volume.js';

/** One state of the file. A volume object's `.meta` stands for it, since every write renews that. */
interface State {
  input: Input;
  version: number;
  meta: ByteSource | undefined;
}

export interface ViewedFile {
  /** The state that was last opened. */
  readonly opened: State;
  /** The version of the file as it is now. It is past that of `opened` if the file has changed. */
  watch(): Promise<number>;
  /** Opens the file again if it has changed. */
  renew(): Promise<State>;
  /** Is told why a read of that version failed. */
  noteFailure(error: unknown, version: number): void;
}

/** Pages watch every second, which is too often for another server. A remote file's change shows when it is read. */
export async function viewedFile(open: () => Promise<Input>, isRemote: boolean): Promise<ViewedFile> {
  const stateAt = async (version: number): Promise<State> => {
    const input = await open();
    const { volume } = input.place;
    const meta = volume && input.format.isFolder ? await openBytes(fileOf(volume, META_FILE)) : undefined;
    return { input, version, meta };
  };
  let opened = await stateAt(0);
  let latest = 0;
  const noteFailure = (error: unknown, version: number): void => {
    if (hasCode(error, 'CHANGED')) latest = Math.max(latest, version + 1);
  };
  /** A reader compares each answer with its first, so one byte past its cache is enough. */
  const probe = async (): Promise<void> => {
    const { input, version, meta } = opened;
    for (const file of [meta ?? input.place.file, ...input.place.siblings.values()]) {
      await file.reader.upTo(0, 1).catch((error) => noteFailure(error, version));
    }
  };
  return {
    get opened() {
      return opened;
    },
    noteFailure,
    async watch() {
      if (!isRemote) await probe();
      return latest;
    },
    async renew() {
      await probe();
      if (latest > opened.version) opened = await stateAt(latest);
      return opened;
    },
  };
}
