// Never run: a program that compiled against the first release, and so must compile against every later one.
import {
  allocate,
  type Batch,
  type BatchInput,
  type Codec,
  contiguous,
  createCodec,
  decode,
  type EncodeOptions,
  encode,
  type Json,
  type Tensor,
  type TensorMap,
} from 'tensorwire';
import { type loadBatches, openDataset } from 'tensorwire/dataset';
import { memoryVolume, type ReadObjectOptions, readObject, type S3VolumeOptions, s3Volume } from 'tensorwire/volume';
import type { Channel } from 'tensorwire/worker';

declare const batch: Batch;
declare const channel: Channel;
declare const one: Tensor;
declare const codec: Codec;
declare const settings: Parameters<typeof s3Volume>[0];

// Functions that are passed on.
export const dense: Tensor[] = [one].map(contiguous);
export const datasets = ['a', 'b'].map(openDataset);
export const tensors: Tensor[] = ['a', 'b'].map(batch.tensor, batch);
export const lists: Tensor[][] = ['a', 'b'].map(batch.list.bind(batch));
export const volumes = ([] as S3VolumeOptions[]).map(s3Volume);
export const later = Promise.resolve({ one }).then(encode).then(channel.send);
export const decoded = Promise.resolve(batch.bytes).then(decode);

// Types that are taken from functions.
export const key: string = settings.accessKeyId;
export const name: Parameters<TensorMap['tensor']> = ['x'];
export const listName: Parameters<TensorMap['list']> = ['x'];
export const sent: Parameters<Channel['send']> = [{ one }, { meta: { step: 1 } }];
export const encoded: Parameters<typeof encode> = [{ one }, { meta: { step: 1 } }];
export const loaded: Parameters<typeof loadBatches>[0] = { length: 0, get: () => 1 };
export const opened: Parameters<typeof openDataset> = ['a'];
export const read = (options: ReadObjectOptions) => readObject(memoryVolume(), options);

// Wrappers and stand-ins, whose parameters take their types from ours.
export const loggedEncode: typeof encode = (input, options) => encode(input, options);
export const loggedAllocate: typeof allocate = (spec, options) => allocate(spec, options);
export const loggedS3: typeof s3Volume = (options) => s3Volume(options);
export const loggedOpen: typeof openDataset = (path) => openDataset(path);
export const loggedCodec: Codec = {
  ...createCodec(),
  encode: (input, options) => codec.encode(input, options),
  allocate: (spec, options) => codec.allocate(spec, options),
};
export const loggedChannel: Channel = { ...channel, send: (input, options) => channel.send(input, options) };
export const map: TensorMap = Object.assign(new Map<string, Tensor>(), {
  tensor: (_name: string) => one,
  list: (_name: string) => [one],
  meta: undefined,
  toObject: () => ({}),
});
export const renamed: Pick<TensorMap, 'tensor' | 'list'> = {
  tensor: (name) => batch.tensor(name.toLowerCase()),
  list: (name) => batch.list(name.toLowerCase()),
};
export const standIn: Batch = Object.assign(map, {
  bytes: new Uint8Array(0),
  copyBytes: () => new Uint8Array(0),
  release() {},
  [Symbol.dispose]() {},
});

// Code that is generic, or that hands our parameters to functions of its own.
declare function record(input: BatchInput, options?: EncodeOptions): Promise<void>;
export const recording: Channel = { ...channel, send: (input, options) => record(input, options) };
export const recorder: Channel = { ...channel, send: record };
export const forwarded = (...given: Parameters<typeof encode>) => record(...given);
export const tagged = <T extends BatchInput, M extends Json>(input: T, meta: M) => encode(input, { meta });
export const nested = <M extends Json>(meta: M) => channel.send({ one }, { meta: { meta, at: [1, null] } });
export const parsed = encode(JSON.parse('{}'), { meta: JSON.parse('{}') });
export const copied = encode(batch, { meta: batch.meta });
export const mixed = encode(new Map([['one', [one]]]), { meta: [{ a: 1 }, { b: 'two' }] });
