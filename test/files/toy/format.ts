// A format that exists only in the tests: "TOY!", a byte for the length of the name, the name, and then uint8 values.
import { loneTensorsOf, refuseMeta } from '../../../src/files/fit.js';
import { partsOfTensors, RangedTensor } from '../../../src/files/lazy-tensor.js';
import { oneItem, tensorField } from '../../../src/files/model.js';

export const open = ({ file }) =>
  oneItem('toy', 'toy file', async () => {
    const byteOffset = 5 + file.head[4];
    const name = new TextDecoder().decode(await file.readExactly(5, file.head[4]));
    const tensor = new RangedTensor(file, { dtype: 'uint8', shape: [file.size - byteOffset], byteOffset });
    return { fields: [tensorField(name, tensor)] };
  });

export async function* write(items) {
  for await (const item of items) {
    refuseMeta(item, 'toy');
    const [[name, tensor]] = loneTensorsOf(item, 'toy');
    yield [new TextEncoder().encode(`TOY!${String.fromCharCode(name.length)}${name}`)];
    yield* partsOfTensors([tensor]);
  }
}
