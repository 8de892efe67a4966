import { check, checkFails, checkItems, checkSample, join, ramp, sample } from './check.js';

const download = async (url) => new Uint8Array(await (await fetch(url)).arrayBuffer());

/** Web APIs refuse or garble views on shared memory, so every reader and writer is also tried on those. */
function inSharedMemory(bytes) {
  const pages = Math.ceil(bytes.length / 65536);
  const { buffer } = new WebAssembly.Memory({ initial: pages, maximum: pages, shared: true });
  const view = new Uint8Array(buffer, 0, bytes.length);
  view.set(bytes);
  return view;
}

const bothKinds = (bytes) => [bytes, inSharedMemory(bytes)];
const matrix = (tw) => tw.tensor(ramp(200 * 300), [200, 300]);
const sharedBatch = (tw, input) => tw.createCodec({ shared: true, maxPoolBytes: 2 ** 22 }).encode(input);
const loneTensors = (tw) => sharedBatch(tw, { größe: matrix(tw), ids: BigInt64Array.of(1n, -2n) });

async function checkSlice(read) {
  const { shape, data } = await read([
    [10, 12],
    [5, 8],
  ]);
  checkItems(shape, [2, 3], 'the shape of the slice');
  checkItems(
    data,
    [3005, 3006, 3007, 3305, 3306, 3307].map((i) => i / 4),
    'the slice',
  );
  return data;
}

async function checkVolume(tw, volume) {
  const { shape, meta } = await tw.statObject(volume);
  checkItems([...shape, meta.note], [200, 300, 'é'], 'the description');
  checkItems((await tw.readObject(volume, { checksum: 'require' })).data, matrix(tw).data, 'the object');
  await checkSlice((slices) => tw.readObject(volume, { slices }));
  return (await volume.read('0,1.dat')).bytes;
}

const store = (tw, volume) =>
  tw.writeObject(volume, loneTensors(tw).tensor('größe'), { chunks: [100, 160], meta: { note: 'é' } });

/** The files that the cases read over HTTP, beside those that Python wrote. */
export async function servedFiles(tw) {
  const volume = tw.memoryVolume();
  await store(tw, volume);
  const files = new Map([
    ['matrix.arrows', tw.encode({ arr_0: matrix(tw) }).copyBytes()],
    ['matrix.safetensors', tw.encodeSafetensors({ arr_0: matrix(tw) })],
    ['matrix.npy', tw.encodeNpy(matrix(tw))],
  ]);
  for (const name of ['.meta', '0,0.dat', '0,1.dat', '1,0.dat', '1,1.dat']) {
    files.set(`object/${name}`, (await volume.read(name)).bytes);
  }
  return files;
}

export const FORMAT_CASES = {
  'safetensors, npy and npz'(tw) {
    const input = loneTensors(tw);
    const files = [
      [tw.encodeSafetensors(input, { meta: { note: 'é' } }), (bytes) => tw.decodeSafetensors(bytes).tensor('größe')],
      [tw.encodeNpy(input.tensor('größe')), tw.decodeNpy],
      [tw.encodeNpz(input), (bytes) => tw.decodeNpz(bytes).tensor('größe')],
      [tw.encodeNpz(input, { compress: true }), (bytes) => tw.decodeNpz(bytes).tensor('größe')],
    ];
    for (const [file, read] of files) {
      for (const bytes of bothKinds(file)) checkItems(read(bytes).data, matrix(tw).data, 'the matrix');
    }
    return files.map(([file]) => file);
  },

  'frames, envelopes and pyarrow blobs'(tw) {
    const x = loneTensors(tw).tensor('größe');
    const value = { x, text: 'é'.repeat(300), large: 2n ** 70n, half: 0.5 };
    const frames = tw.encodeFrames(x);
    checkItems(tw.decodeFrames(frames.map(inSharedMemory)).data, x.data, 'the frame');
    const envelope = join(tw.encodeEnvelope(value));
    const blob = tw.encodePyarrow(value);
    const decoded = [
      ...bothKinds(envelope).map((bytes) => tw.decodeEnvelope(bytes)),
      ...bothKinds(blob).map((bytes) => tw.decodePyarrow(bytes)),
    ];
    for (const dict of decoded) {
      checkItems(dict.get('x').data, x.data, 'x');
      checkItems(
        ['text', 'large', 'half'].map((key) => dict.get(key)),
        [value.text, value.large, 0.5],
        'the dict',
      );
    }
    return [frames, envelope, blob];
  },

  async 'files that Python wrote'(tw, { origins }) {
    const readers = {
      'deflated.npz': tw.decodeNpz,
      'torch.dat': tw.decodeEnvelope,
      'record.bin': tw.decodePyarrow,
      'compressed.arrow': tw.readArrow,
    };
    const values = [];
    for (const [name, read] of Object.entries(readers)) {
      for (const bytes of bothKinds(await download(`${origins.exposed}/${name}`))) values.push(read(bytes));
    }
    return values;
  },

  'Arrow tables and files'(tw) {
    const input = sharedBatch(tw, sample());
    return ['native', 'ray'].flatMap((dialect) => {
      checkSample(tw.fromTable(tw.toTable(input, { dialect })));
      return ['stream', 'file'].map((format) => {
        const file = tw.writeArrow([input, sample(1)], { dialect, format });
        for (const bytes of bothKinds(file)) checkSample(tw.readArrow(bytes)[1], 1);
        return file;
      });
    });
  },

  'Arrow columns'(tw) {
    const table = tw.toColumns({ x: tw.tensor(ramp(12), [3, 2, 2]), y: Int32Array.of(1, 2, 3) });
    checkItems([table.numRows, table.getChild('y').get(2)], [3, 3], 'the table');
    const columns = tw.fromColumns(table);
    checkItems(columns.tensor('x').data, ramp(12), 'x');
    return columns;
  },

  async 'one core for all entries'(tw) {
    const readers = [tw.decodeNpy, tw.readArrow, tw.openFile, tw.openChannel];
    for (const read of readers) {
      const error = await (async () => read(42))().catch((caught) => caught);
      check(error instanceof tw.TensorwireError, `got ${error}`);
    }
  },

  async 'a volume in memory'(tw) {
    const volume = tw.memoryVolume();
    await store(tw, volume);
    return checkVolume(tw, volume);
  },

  async 'a volume over HTTP'(tw, { origins }) {
    await checkFails('NOT_FOUND', () => tw.readObject(tw.httpVolume(`${origins.exposed}/absent`)));
    const chunks = [];
    for (const origin of Object.values(origins)) chunks.push(await checkVolume(tw, tw.httpVolume(`${origin}/object`)));
    return chunks;
  },

  async 'a volume on S3'(tw, { origins }) {
    // Without an endpoint, the volume would call AWS.
    check(origins.exposed?.startsWith('http://127.0.0.1:'), 'the suite needs its own server on loopback');
    const login = { accessKeyId: 'test', secretAccessKey: 'secret' };
    const volume = tw.s3Volume({ endpoint: origins.exposed, bucket: 'bucket', prefix: crypto.randomUUID(), ...login });
    await store(tw, volume);
    return checkVolume(tw, volume);
  },

  async 'openTensors, saveTensors, convertFile and verifyFile'(tw, { origins }) {
    const results = [];
    for (const name of ['matrix.arrows', 'matrix.npy', 'object/']) {
      const url = new URL(`${origins.exposed}/${name}`);
      const file = await tw.openTensors(url);
      await checkSlice((slices) => file.read(file.names[0], slices));
      results.push(file.names, await file.take(file.names[0], [199, 0]), (await tw.verifyFile(url)).format);
    }
    const written = async (write) => {
      const chunks = [];
      await write(new WritableStream({ write: (chunk) => void chunks.push(chunk) }));
      return join(chunks);
    };
    const saved = await written((stream) => tw.saveTensors(stream, loneTensors(tw), { format: 'pickle' }));
    const converted = await written((stream) =>
      tw.convertFile(new Blob([saved]), stream, { format: 'columns', only: ['größe'] }),
    );
    checkItems((await (await tw.openTensors(converted)).load()).tensor('größe').data, matrix(tw).data, 'the matrix');
    const error = await tw.openTensors('absent.npy').catch((caught) => caught);
    check(/needs a file system|no such file/.test(error.message), `got ${error}`);
    return [results, saved];
  },

  async 'openFile by URL and by Blob'(tw, { origins }) {
    const results = [];
    for (const name of ['matrix.arrows', 'matrix.safetensors', 'matrix.npy']) {
      const urls = Object.values(origins).map((origin) => `${origin}/${name}`);
      for (const source of [...urls, new Blob([await download(urls[0])])]) {
        const file = await tw.openFile(source);
        results.push(file.format, file.info('arr_0'), await checkSlice((slices) => file.read('arr_0', slices)));
      }
    }
    return results;
  },
};
