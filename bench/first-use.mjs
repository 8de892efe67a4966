// node bench/first-use.mjs LIBRARY: prints the microseconds until it is imported, and until it has encoded a batch.
const now = () => Number(process.hrtime.bigint()) / 1000;
const input = {
  features: { dtype: 'float32', shape: [4, 32], data: new Float32Array(128).fill(0.5) },
  labels: { dtype: 'int64', shape: [4], data: BigInt64Array.of(1n, 2n, 3n, 4n) },
};

const start = now();
const { encode, decode } = await import(process.argv[2]);
const imported = now() - start;
const encoded = encode(input);
const total = now() - start;

const decoded = decode(encoded.bytes ?? encoded);
if ((decoded.features ?? decoded.get('features')).shape.join() !== '4,32')
  throw new Error('the batch came back changed');
console.log(JSON.stringify({ imported, total }));
