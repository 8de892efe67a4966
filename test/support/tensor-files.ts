// What `inspect` and `verify` must say of each file of a manifest.
import { expect } from 'vitest';
import { tensorsOfTagged } from './conversions.js';
import { DTYPES } from './random.js';

export const TENSOR_FORMATS = 'arrow arrow-table envelope frames lmdb npy npz pyarrow-serialize safetensors'.split(' ');

const FORMAT_NAMES = { arrow: 'columns', 'arrow-table': 'ray', 'pyarrow-serialize': 'pyarrow' };

/** A table that lacks `_metadata` is no Ray table, but is a sound table of columns. */
const READ_AS_COLUMNS = /bad-missing-column/;

/** These hold a value that is not plain data, which the decoders refuse and the commands list with its reason. */
const HOLDS_FOREIGN = /bad-foreign|bad-pickled/;

/** An npz whose members are all of other types is listed too. */
const isListedOnly = ({ format, path }) =>
  format === 'npz' || READ_AS_COLUMNS.test(path) || (format !== 'arrow-table' && HOLDS_FOREIGN.test(path));

/** Arrays of strings, and pickled ones of plain objects, are no tensors, but the commands list their values. */
const holdsValues = ({ format, expected }) =>
  expected?.$refuse === 'string dtype' || (expected?.$refuse === 'object dtype' && format !== 'npy');

/** The commands take a null among floats for NaN, where the decoders refuse the column. */
const isFloatWithNulls = ({ name, dtype, stats }, expected) =>
  dtype.startsWith('float') && stats?.nans > 0 && new Map(expected?.$dict).get(name)?.$refuse !== undefined;

export async function checkTensorFile(run, entry) {
  const { file, format, expected, optional } = entry;
  const [inspected, verified] = await Promise.all([
    run(['inspect', file, '--all', '--stats', '--json']),
    run(['verify', file]),
  ]);
  const isRefused = expected?.$refuse
    ? !isListedOnly(entry) && !holdsValues(entry)
    : optional && inspected.status !== 0;
  if (isRefused) {
    for (const { status, stdout, stderr } of [inspected, verified]) {
      expect({ status, stdout }).toEqual({ status: 1, stdout: '' });
      expect(stderr).toMatch(/^error: "[^\n]+": [^\n]+\n$/);
    }
    return;
  }
  expect([inspected.stderr, verified.stderr, inspected.status, verified.status]).toEqual(['', '', 0, 0]);
  expect(verified.stdout).toMatch(/^OK: /);
  const report = JSON.parse(inspected.stdout);
  const fields = report.items.flatMap((item) => item.fields);
  if (holdsValues(entry)) return expect(fields).toMatchObject([{ kind: 'value', type: 'list' }]);
  if (expected?.$refuse) return expect(fields.map(({ kind }) => kind)).toContain('unread');
  expect(report.format).toBe(FORMAT_NAMES[format] ?? format);
  const found = fields.flatMap((field) => field.tensors ?? (field.kind === 'tensor' ? [field] : []));
  const sized = ({ dtype, shape }) => ({ dtype, shape, bytes: shape.reduce((a, b) => a * b, DTYPES[dtype][1]) });
  // numpy's strings and datetimes are listed, but not as tensors.
  const numeric = tensorsOfTagged(expected).filter(({ dtype }) => dtype in DTYPES);
  expect(found.filter((tensor) => !isFloatWithNulls(tensor, expected))).toMatchObject(numeric.map(sized));
  if (format === 'lmdb') {
    const keys = expected.$dict.map(([key]) => key).filter((key) => !/^__(keys|len)__$/.test(key));
    expect(report.items.map(({ key }) => key).sort()).toEqual(keys.sort());
  }
}
