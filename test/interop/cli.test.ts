import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { cli } from '../support/cli.js';
import { READERS, tensorsOfTagged } from '../support/conversions.js';
import { manifest, tagged } from '../support/tagged.js';
import { tempFolder } from '../support/temp.js';
import { TENSOR_FORMATS } from '../support/tensor-files.js';
import { python, shared } from '../support/tools.js';

/** The names of the tensor columns or members, where a file also has others. */
function tensorNames({ format, expected }) {
  if (format === 'arrow-table') return expected[0].$dict.map(([name]) => name);
  if (format !== 'arrow' && format !== 'npz') return undefined;
  return expected.$dict.filter(([, value]) => tensorsOfTagged(value).length > 0).map(([name]) => name);
}

describe.each(['golden', 'public'])('converting %s files keeps their values', (folder) => {
  const entries = manifest(shared(folder), ...TENSOR_FORMATS).filter(
    ({ format, optional, expected }) => format !== 'lmdb' && !optional && !expected?.$refuse,
  );
  const convertible = entries.filter((entry) => tensorNames(entry)?.length !== 0);

  test.each(convertible)('$path', async (entry) => {
    const output = join(tempFolder(), 'out.pkl');
    const only = (tensorNames(entry) ?? []).flatMap((name) => ['--only', name]);
    const { stderr } = await cli(['convert', entry.file, output, '--index', '0', '--drop-meta', ...only]);
    expect(stderr).toBe('');
    const found = tagged(READERS.pickle(output));
    if (/envelope|pyarrow/.test(entry.format)) return expect(found).toEqual(entry.expected);
    const expected = entry.format === 'arrow-table' ? entry.expected[0] : entry.expected;
    expect(tensorsOfTagged(found)).toEqual(tensorsOfTagged(expected));
  });
});

const WRITE_OLD = `
import sys, lmdb, numpy, pyarrow
records = [{"w": 2.0, "n": 2, "box": (1, 2.0, (3,)), "img": b"\\xff", "big": 2**70, "x": numpy.arange(3, dtype="f4"),
            "s": ["a", None], "d": {"k": -0.0}, "set": {1}}, (1.0, "a tuple")]
with lmdb.open(sys.argv[1], subdir=False) as db, db.begin(write=True) as txn:
    for key, value in [(b"a", records[0]), (b"1", records[1]), (b"__keys__", [b"a", b"1"]), (b"__len__", 2)]:
        txn.put(key, pyarrow.serialize(value).to_buffer())
    print(repr([[b"a", b"1"], 2, *records]))
`;

const READ_NEW = `
import sys, lmdb, pickle
with lmdb.open(sys.argv[1], subdir=False, readonly=True, lock=False) as db, db.begin() as txn:
    print(repr([pickle.loads(txn.get(key)) for key in (b"__keys__", b"__len__", b"a", b"1")]))
`;

test("a dataset of pyarrow blobs keeps Python's types as pickles, also by way of native values", async () => {
  const [old, direct, native, indirect] = ['old', 'direct', 'native', 'indirect'].map((name) =>
    join(tempFolder(), `${name}.lmdb`),
  );
  const written = python('-Wignore', ['-c', WRITE_OLD, old], { legacy: true });
  expect(written).toContain("'w': 2.0, 'n': 2, 'box': (1, 2.0, (3,))");
  await cli(['convert', old, direct, '--values', 'pickle']);
  await cli(['convert', old, native, '--values', 'native']);
  await cli(['convert', native, indirect, '--values', 'pickle']);
  for (const path of [direct, indirect]) expect(python('-c', [READ_NEW, path])).toBe(written);
});
