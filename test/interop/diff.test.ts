import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli } from '../support/cli.js';
import { workspace } from '../support/cli-files.js';
import { python, ROOT } from '../support/tools.js';

test.each([
  ['0', '0'],
  ['0.3', '0.005'],
])("diff agrees with numpy's isclose for each pair of dtypes, with atol %s and rtol %s", async (atol, rtol) => {
  const { folder, path } = workspace();
  const expected = JSON.parse(python(join(ROOT, 'test/interop/python/diff_peer.py'), [folder, atol, rtol]));
  const flags = ['--atol', atol, '--rtol', rtol, '--ignore-dtype', '--json'];
  const { status, stdout } = await cli(['diff', path('a.npz'), path('b.npz'), ...flags]);
  expect([status, expected.length > 70]).toEqual([3, true]);
  expect(JSON.parse(stdout).differences).toMatchObject(
    expected.map(({ error, ...rest }) => ({
      ...rest,
      error: error === 'Infinity' ? error : expect.closeTo(error, 12),
    })),
  );
});

test("a dataset's values that its index leaves out are not passed as equal", async () => {
  const file = await workspace().dataset('a.lmdb', [{ n: 1 }]);
  const add =
    'import sys, lmdb\nwith lmdb.open(sys.argv[1], subdir=False, map_size=2**24) as db, db.begin(write=True) as t: t.put(b"x", b"y")';
  python('-c', [add, file]);
  expect(await cli(['diff', file, file])).toMatchObject({
    status: 3,
    stdout: expect.stringMatching(/1 key beside its records/),
  });
});
