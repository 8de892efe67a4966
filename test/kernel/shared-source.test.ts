import { cast, contiguous, slice, stack, tensor } from 'tensorwire';
import { expect, test } from 'vitest';

const [ROWS, COLUMNS] = [5, 1500];

test.each([0, 1, 3, 4])('long runs are read from shared memory as they are, from item %i on', (skip) => {
  for (const Type of [Uint8Array, Int16Array, Float64Array]) {
    const data = new Type(new SharedArrayBuffer((ROWS * COLUMNS + skip) * Type.BYTES_PER_ELEMENT)).subarray(skip);
    for (let i = 0; i < data.length; i++) data[i] = i % 251;
    const matrix = tensor(data, [ROWS, COLUMNS]);
    const cropped = data.filter((_, i) => i % COLUMNS >= 7 && i % COLUMNS < 1400);
    expect(contiguous(stack([matrix, matrix])).data.join()).toBe([...data, ...data].join());
    expect(contiguous(slice(matrix, [null, [7, 1400]])).data.join()).toBe(cropped.join());
    expect(contiguous(cast(matrix, 'float32')).data.join()).toBe(data.join());
  }
});
