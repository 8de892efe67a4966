import { join } from 'node:path';
import { describe, test } from 'vitest';
import { cli } from '../support/cli.js';
import { manifest } from '../support/tagged.js';
import { checkTensorFile, TENSOR_FORMATS } from '../support/tensor-files.js';
import { ROOT } from '../support/tools.js';

describe.each(['arrow-table', 'envelope', 'files', 'frames', 'lmdb', 'pyarrow-serialize'])('%s', (folder) => {
  const entries = manifest(join(ROOT, 'test/fixtures/golden', folder), ...TENSOR_FORMATS);
  test.each(entries)('inspect and verify handle $path', (entry) => checkTensorFile(cli, entry));
});
