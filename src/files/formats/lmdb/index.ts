import { loadDisk } from '../../load-disk.js';
import type { FormatModule } from '../../model.js';

export { open } from './read.js';

/** The writer needs Node, so it is reached through the file system's door. */
export const writePath: FormatModule['writePath'] = async (...given) =>
  (await (await loadDisk()).loadLmdbWriter()).writePath(...given);
