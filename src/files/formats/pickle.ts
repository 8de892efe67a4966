import { decodePickle, pickleParts } from '../../pickle/index.js';
import { pythonWriter } from '../fit.js';
import { type Opened, oneItem, type Place } from '../model.js';
import { AS_SAVED, pythonItem } from '../python-item.js';

/** Opens a pickle as one item. It is read whole. */
export const open = ({ file, stem }: Place): Opened =>
  oneItem('pickle', 'pickle', async () =>
    pythonItem(decodePickle(await file.readExactly(0, file.size), AS_SAVED), stem),
  );

/** Writes an item as one Python value. */
export const write = pythonWriter('a pickle', pickleParts);
