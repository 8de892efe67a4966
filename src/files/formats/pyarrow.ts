import { pyarrowParts, readPyarrow } from '../../formats/pyarrow/index.js';
import { pythonWriter } from '../fit.js';
import { type Opened, oneItem, type Place } from '../model.js';
import { AS_SAVED, pythonItem } from '../python-item.js';

/** Opens a blob as one item. It is read whole. */
export const open = ({ file, stem }: Place): Opened =>
  oneItem('pyarrow', 'pyarrow.serialize blob', async () =>
    pythonItem(readPyarrow(await file.readExactly(0, file.size), AS_SAVED), stem),
  );

/** Writes an item as one Python value. */
export const write = pythonWriter('a pyarrow blob', pyarrowParts);
