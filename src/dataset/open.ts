import { oneOf, quote, withContext } from '../errors.js';
import { warnUnknownOptions } from '../options.js';
import { dataFileOf } from './location.js';
import { type Dataset, SourceDataset } from './records.js';
import { SyncFile } from './sync-file.js';
import { READ_ENCODINGS, type ReadEncoding } from './values.js';

export interface OpenDatasetOptions {
  /** What the records are. By default each is recognised from its bytes. With `'raw'`, `get` gives those bytes. */
  encoding?: ReadEncoding;
}

/**
 * Opens an LMDB file, or a folder that holds `data.mdb`. It takes no lock, and reads pages only as they are needed.
 *
 * @example
 * using dataset = openDataset('train.lmdb');
 * console.log(dataset.length, dataset.get(0));
 */
export function openDataset(path: string | URL, options?: OpenDatasetOptions): Dataset;
export function openDataset(path: string | URL): Dataset;
export function openDataset(path: string | URL, options?: OpenDatasetOptions): Dataset {
  const { encoding } = warnUnknownOptions('openDataset', options, ['encoding'], { values: 'did you mean "encoding"?' });
  if (encoding !== undefined) oneOf('encoding', encoding, READ_ENCODINGS);
  const dataFile = dataFileOf(path);
  const file = new SyncFile(dataFile);
  try {
    return new SourceDataset(file, encoding);
  } catch (error) {
    file.close();
    throw withContext(error, quote(dataFile));
  }
}
