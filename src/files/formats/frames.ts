// The two frames of one tensor, saved side by side as `x.meta` and `x.data`.
import { decodeFrames } from '../../formats/frames.js';
import { held } from '../lazy-tensor.js';
import { loneItem, type Opened, oneItem, type Place } from '../model.js';

/** Opens the two files as one tensor. */
export async function open({ stem, sibling }: Place): Promise<Opened> {
  const files = [await sibling(`${stem}.meta`), await sibling(`${stem}.data`)];
  return oneItem('frames', 'tensor frames', async () => {
    const frames = await Promise.all(files.map((file) => file.readExactly(0, file.size)));
    return loneItem(held(decodeFrames(frames)), stem);
  });
}
