import { memoryVolume, readObject, statObject, writeObject } from 'tensorwire/volume';
import { describe, expect, test } from 'vitest';
import { refusal } from '../support/errors.js';
import { bytes, counting, flipping, listedVolume, referenceSlice, rewrite, watched } from './support.js';

const OLD = counting([6, 4]);
const NEW = counting([6, 4], 100);
const PART = [[1, 6, 2]];
const GRID = { chunks: [2, 2] };
const FAULT = new Error('the store failed');

/** Fails the call with this number. With `lands`, the call takes effect first, as when only its answer is lost. */
function failingAt(volume, count, lands) {
  const method =
    (verb) =>
    async (...args) => {
      if (count-- !== 0) return volume[verb](...args);
      if (lands) await volume[verb](...args).catch(() => {});
      throw FAULT;
    };
  return { read: method('read'), write: method('write'), delete: method('delete') };
}

async function holding(value, options = {}) {
  const volume = listedVolume();
  if (value) await writeObject(volume, value, options);
  return volume;
}

/** Both a whole and a partial read give one of `values`, or an error with one of `codes`. */
async function expectOneOf(volume, values, codes) {
  for (const slices of [[], PART]) {
    const outcome = await readObject(volume, { slices }).catch((error) => error.code);
    expect([...values.map((value) => referenceSlice(value, slices)), ...codes]).toContainEqual(outcome);
  }
}

function* rowsOf(value) {
  for (let row = 0; row < value.shape[0]; row++) yield referenceSlice(value, [[row, row + 1]]);
}

const WRITES = {
  unsplit: (volume, options) => writeObject(volume, NEW, options),
  'in the same grid': (volume, options) => writeObject(volume, NEW, { ...GRID, ...options }),
  'in row blocks': (volume, options) => writeObject(volume, rowsOf(NEW), { chunks: [1, 3], ...options }),
};
const STARTS = {
  nothing: () => holding(),
  'a split object': () => holding(OLD, GRID),
  'a lone 0,0.dat': async () => {
    const volume = await holding(OLD);
    await volume.delete('.meta');
    return volume;
  },
};

describe.each(Object.keys(WRITES))('a write %s', (how) => {
  test.each(Object.keys(STARTS))('over %s never leaves wrong data or litter, whichever call fails', async (start) => {
    for (const lands of [false, true]) {
      let count = 0;
      for (; ; count++) {
        const volume = await STARTS[start]();
        const error = await WRITES[how](failingAt(volume, count, lands), { overwrite: true }).then(
          () => {},
          (reason) => reason,
        );
        if (!error) {
          await expectOneOf(volume, [NEW], []);
          break;
        }
        expect(error).toBe(FAULT);
        await expectOneOf(volume, [OLD, NEW], start === 'nothing' ? ['TRUNCATED', 'NOT_FOUND'] : []);
        await writeObject(volume, counting([2]), { chunks: [1], overwrite: true });
        expect([...volume.names].sort()).toEqual(['.meta', '0.dat', '1.dat']);
      }
      expect(count).toBeGreaterThan(5);
    }
  });

  test('stops at whichever call the signal aborts, and does nothing afterwards', async () => {
    for (let count = 0; count < 8; count++) {
      const [volume, controller] = [await holding(OLD, GRID), new AbortController()];
      let calls = 0;
      const aborting = watched(volume, () => calls++ === count * 2 && controller.abort('enough'));
      const outcome = await WRITES[how](aborting, { overwrite: true, signal: controller.signal }).catch(
        (reason) => reason,
      );
      expect(outcome === 'enough').toBe(controller.signal.aborted);
      const callsThen = calls;
      await new Promise(setImmediate);
      expect(calls).toBe(callsThen);
      await expectOneOf(volume, [OLD, NEW], []);
    }
  });

  test.each(Object.keys(STARTS))('over %s, at any moment of a read, never shows a mix', async (start) => {
    for (let count = 0; count < 9; count++) {
      for (const writerCalls of [4, 6, 8, 12, 16, 24, 1000]) {
        for (const slices of [[], PART]) {
          const volume = await STARTS[start]();
          let [calls, writing] = [0, undefined];
          const racing = watched(volume, async () => {
            await new Promise(queueMicrotask);
            if (calls++ === count)
              writing = WRITES[how](failingAt(volume, writerCalls, true), { overwrite: true }).catch(() => {});
            await writing;
          });
          const outcome = await readObject(racing, { slices }).catch((error) => error.code);
          const errors = ['CHANGED', ...(start === 'a split object' ? [] : ['TRUNCATED', 'NOT_FOUND'])];
          expect([referenceSlice(OLD, slices), referenceSlice(NEW, slices), ...errors]).toContainEqual(outcome);
        }
      }
    }
  });
});

test.each([[[]], [PART]])('a read of %j fails whichever of its calls fails', async (slices) => {
  const volume = await holding(OLD, GRID);
  const calls = slices.length > 0 ? 8 : 7;
  for (let count = 0; count < calls; count++)
    await expect(readObject(failingAt(volume, count), { slices })).rejects.toBe(FAULT);
  expect(await readObject(failingAt(volume, calls), { slices })).toEqual(referenceSlice(OLD, slices));
});

describe('two writers', () => {
  /** A volume on which `other` runs just before the first write of `name`. */
  const interrupted = (volume, name, other) => {
    const pending = [other];
    return watched(volume, (verb, called) => verb === 'write' && called === name && pending.pop()?.());
  };

  test('that both create: the second is refused, and the first is intact', async () => {
    const volume = memoryVolume();
    const late = writeObject(
      interrupted(volume, '.meta', () => writeObject(volume, OLD, GRID)),
      NEW,
      GRID,
    );
    await expect(late).rejects.toThrow(refusal('ALREADY_EXISTS'));
    expect(await readObject(volume)).toEqual(OLD);
  });

  test('that overlap leave an error, not a mix', async () => {
    const volume = memoryVolume();
    const other = () => writeObject(volume, OLD, { ...GRID, overwrite: true });
    await expect(writeObject(interrupted(volume, '1,1.dat', other), NEW, GRID)).rejects.toThrow(refusal('CHANGED'));
    await expectOneOf(volume, [], ['TRUNCATED']);
    await expect(statObject(volume)).rejects.toThrow(refusal('TRUNCATED', /incomplete/));
    await expect(writeObject(volume, NEW)).rejects.toThrow(refusal('ALREADY_EXISTS', /incomplete/));
  });
});

describe('damage', () => {
  test.each([
    ['a chunk', OLD, GRID, '1,0.dat'],
    ['the envelope of a list', [1, 'two'], {}, '0,0.dat'],
  ])('to any byte of %s is named', async (_, value, options, name) => {
    const volume = await holding(value, options);
    for (let offset = (await volume.read(name)).size - 1; offset >= 0; offset--) {
      await rewrite(volume, name, flipping(offset));
      await expect(readObject(volume)).rejects.toThrow(refusal('CHECKSUM_MISMATCH', new RegExp(`chunk "${name}"`)));
      await rewrite(volume, name, flipping(offset));
    }
  });

  test('to any bit of .meta is refused, and can be overwritten', async () => {
    const volume = await holding(OLD, { ...GRID, meta: { step: 7 } });
    const { bytes: good } = await volume.read('.meta');
    for (let bit = 0; bit < good.length * 8; bit++) {
      await volume.write('.meta', [good.with(bit >> 3, good[bit >> 3] ^ (1 << (bit & 7)))], { overwrite: true });
      expect(await statObject(volume).catch((error) => error.name)).toBe('TensorwireError');
    }
    await writeObject(volume, NEW, { overwrite: true });
    expect(await readObject(volume)).toEqual(NEW);
  });

  test('inside the elements passes a partial read, unless a checksum is required', async () => {
    const volume = await holding(counting([4]));
    await rewrite(volume, '0,0.dat', flipping(-4));
    expect((await readObject(volume, { slices: [[3, 4]] })).data).toEqual(Int32Array.of(2));
    expect((await readObject(volume, { checksum: 'skip' })).data).toEqual(Int32Array.of(0, 1, 2, 2));
    await expect(readObject(volume, { slices: [[0, 1]], checksum: 'require' })).rejects.toThrow(
      refusal('CHECKSUM_MISMATCH'),
    );
  });

  test.each([
    ['TRUNCATED', (file) => file.subarray(0, -1)],
    ['BAD_DATA', (file) => bytes(...file, 0)],
  ])("to a chunk's length is %s, even for a partial read", async (code, change) => {
    const volume = await holding(OLD, GRID);
    await rewrite(volume, '0,1.dat', change);
    await expect(readObject(volume, { slices: [[0, 1]] })).rejects.toThrow(
      refusal(code, /"0,1.dat": expected a file of 144 bytes/),
    );
  });

  test('that swaps two chunks is noticed', async () => {
    const volume = await holding(OLD, GRID);
    await volume.write('0,0.dat', [(await volume.read('0,1.dat')).bytes], { overwrite: true });
    await expect(readObject(volume)).rejects.toThrow(refusal('CHECKSUM_MISMATCH', /"0,0.dat"/));
  });

  test('that loses .meta does not turn the first chunk into the object', async () => {
    const volume = await holding(OLD, GRID);
    await volume.delete('.meta');
    await expect(readObject(volume)).rejects.toThrow(refusal('NOT_FOUND', /one chunk of a split tensor/));
    await expect(writeObject(volume, NEW)).rejects.toThrow(refusal('ALREADY_EXISTS'));
  });

  test('in a store that ignores ranges is refused', async () => {
    const volume = await holding(OLD);
    const careless = { read: (name) => volume.read(name) };
    await expect(readObject(careless, { slices: [[1, 2]] })).rejects.toThrow(refusal('IO', /asked for 16 bytes/));
  });
});
