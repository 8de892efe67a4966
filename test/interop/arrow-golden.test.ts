import { readFileSync } from 'node:fs';
import { tableFromIPC } from 'apache-arrow';
import { fromColumns, fromTable, readArrow } from 'tensorwire/arrow';
import { decodePyarrow } from 'tensorwire/formats';
import { describe, expect, test } from 'vitest';
import { refusal } from '../support/errors.js';
import { manifest, tagged, taggedBatch } from '../support/tagged.js';
import { shared } from '../support/tools.js';

/** The optional entries that we refuse. */
const UNSUPPORTED = /rare-dtypes|datetime/;

function check({ path, file, expected, optional }, read) {
  const bytes = readFileSync(file);
  if (expected?.$refuse) expect(() => read(bytes)).toThrow(expect.objectContaining({ name: 'TensorwireError' }));
  else if (optional && UNSUPPORTED.test(path)) expect(() => read(bytes)).toThrow(refusal('UNSUPPORTED'));
  else expect(read(bytes)).toEqual(expected);
}

test.each(manifest(shared('golden'), 'pyarrow-serialize'))('$path', (entry) => {
  check(entry, (bytes) => tagged(decodePyarrow(bytes)));
});

test.each(manifest(shared('golden'), 'arrow-table'))('$path', (entry) => {
  check(entry, (bytes) => readArrow(bytes).map(taggedBatch));
  if (entry.path.includes('compressed')) return;
  check(entry, (bytes) => {
    const table = tableFromIPC(bytes);
    return Array.from({ length: table.numRows }, (_, row) => taggedBatch(fromTable(table, { row })));
  });
});

describe.each(manifest(shared('public'), 'arrow'))('$path', ({ file, expected }) => {
  const isTensors = (value) => Boolean(value.$tensor ?? value[0]?.$tensor);

  test.each(expected.$dict)('column %s', (name, value) => {
    const read = () => fromColumns(readFileSync(file), { columns: [name] }).get(name);
    if (isTensors(value)) expect(tagged(read())).toEqual(value);
    else expect(read).toThrow(refusal('UNSUPPORTED', new RegExp(`^column "${name}"`)));
  });
});
