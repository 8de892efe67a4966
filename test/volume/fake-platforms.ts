// Stand-ins for an R2 binding and a directory handle. test/runtimes/stores.test.ts runs on the real ones.

/** `before(verb)` may throw in the binding's place. */
export function fakeR2(before = (_verb) => {}) {
  const [files, uploads] = [new Map(), new Set()];
  let version = 0;
  const store = (key, parts) => files.set(key, { bytes: Buffer.concat(parts), etag: `${++version}` }) && head(key);
  const head = (key) => (files.has(key) ? { size: files.get(key).bytes.length, etag: files.get(key).etag } : null);
  const methods = {
    head,
    get(key, { range: { offset, length = Number.POSITIVE_INFINITY } }) {
      const file = head(key);
      if (file && offset >= file.size) throw new Error('get: The requested range is not satisfiable (10039)');
      const bytes = file && new Uint8Array(files.get(key).bytes.subarray(offset, offset + length));
      return file && { ...file, arrayBuffer: async () => bytes.buffer };
    },
    put: (key, body, { onlyIf }) => (onlyIf && files.has(key) ? null : store(key, [body])),
    delete: (key) => files.delete(key),
    createMultipartUpload(key) {
      const parts = [];
      uploads.add(parts);
      return {
        uploadPart: async (partNumber, body) => ({ partNumber, etag: parts.push(body) - 1 }),
        complete: async (listed) =>
          uploads.delete(parts) &&
          store(
            key,
            listed.map(({ etag }) => parts[etag]),
          ),
        abort: async () => uploads.delete(parts),
      };
    },
  };
  const watchedMethod = ([verb, method]) => [verb, async (...args) => before(verb) ?? method(...args)];
  return { bucket: Object.fromEntries(Object.entries(methods).map(watchedMethod)), files, uploads };
}

/** `before(verb)` may throw in the file system's place. */
export function fakeDirectory(before = (_verb) => {}) {
  const files = new Map();
  const check = (name) => files.has(name) || Promise.reject(new DOMException('', 'NotFoundError'));
  const handleOf = (name) => ({
    getFile: async () => files.get(name),
    move: async (_, to) => files.set(to, files.get(name)).delete(name),
    async createWritable() {
      const blobs = [];
      const write = async (part) => before('write') ?? blobs.push(new Blob([part]));
      return { write, close: async () => files.set(name, new File(blobs, name)), abort: async () => {} };
    },
  });
  const folder = {
    name: 'folder',
    async getFileHandle(name, { create = false } = {}) {
      if (create && !files.has(name)) files.set(name, new File([], name));
      return (await check(name)) && handleOf(name);
    },
    removeEntry: async (name) => (await check(name)) && files.delete(name),
    async *keys() {
      yield* [...files.keys()];
    },
  };
  return { folder, files };
}

/** `navigator.locks`, for exclusive locks. */
export function fakeLocks() {
  const held = new Map();
  return {
    async request(name, ...rest) {
      const work = rest.pop();
      if (held.has(name) && rest[0]?.ifAvailable) return work(null);
      while (held.has(name)) await held.get(name).catch(() => {});
      const done = Promise.resolve({ name })
        .then(work)
        .finally(() => held.delete(name));
      held.set(name, done);
      return done;
    },
  };
}
