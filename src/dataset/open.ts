import { quote, withContext } from '../errors.js';
import { dataFileOf } from './location.js';
import { type Dataset, SourceDataset } from './records.js';
import { SyncFile, warmHeap } from './sync-file.js';

export function openDatasetFile(path: string | URL): SourceDataset {
  const dataFile = dataFileOf(path);
  warmHeap();
  const file = new SyncFile(dataFile);
  try {
    return new SourceDataset(file);
  } catch (error) {
    file.close();
    throw withContext(error, quote(dataFile));
  }
}

/** Opens an LMDB file, or a folder that holds `data.mdb`. It takes no lock, and reads pages only as they are needed. */
export function openDataset(path: string | URL): Dataset {
  return openDatasetFile(path);
}
