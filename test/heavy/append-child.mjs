// Appends numbered batches until it is killed, and prints each number once its batch is written.
import { saveTensors } from 'tensorwire/files';
import { writeBatches } from 'tensorwire/node';

const [path, first, way] = process.argv.slice(2);

function* endless() {
  for (let id = Number(first); ; id++) {
    yield { id: Uint32Array.of(id), words: new Uint32Array(id % 3 ? 500_000 : 25).fill(id) };
    console.log(String(id));
  }
}

await (way === 'saveTensors' ? saveTensors : writeBatches)(path, endless(), { append: true });
