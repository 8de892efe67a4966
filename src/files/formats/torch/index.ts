// The files of torch.save.
import { TorchWriter } from '../../../formats/torch/encode.js';
import { torchPickle } from '../../../pickle/torch-encode.js';
import { deferredPythonOf, refuseMeta } from '../../fit.js';
import { partsOfTensors } from '../../lazy-tensor.js';
import type { Item, Parts } from '../../model.js';
import { lazyTensorOf } from '../../python-item.js';

export { hasTorchPickle, open } from './read.js';

/** Writes an item as the zip of torch.save. */
export async function* write(items: AsyncIterable<Item>): Parts {
  for await (const item of items) {
    refuseMeta(item, 'a torch.save file');
    const { parts, tensors } = torchPickle(deferredPythonOf(item), lazyTensorOf);
    const writer = new TorchWriter();
    yield writer.start(parts);
    for (const tensor of tensors) {
      const add = writer.nextStorage();
      for await (const block of partsOfTensors([tensor])) yield add(block, false);
      yield add([], true);
    }
    yield writer.finish();
  }
}
