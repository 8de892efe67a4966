// Never run: test/release/verbs.test.ts compiles this against the built package.
import {
  type Batch,
  cast,
  concat,
  contiguous,
  encode,
  encodeBytes,
  fromArray,
  fromBytes,
  type Json,
  pad,
  padMask,
  permute,
  type Recipe,
  reshape,
  schema,
  stack,
  type Tensor,
  type TensorsByRules,
  take,
  toArray,
  unstack,
} from 'tensorwire';
import { normalize } from 'tensorwire/image';
import { z } from 'zod';

type Same<A, B> = [A, B] extends [B, A] ? (0 extends 1 & A ? false : true) : false;
/** Compiles only if the value has just that type. */
declare function is<Expected>(): <Actual>(
  value: Actual,
  ...proof: Same<Actual, Expected> extends true ? [] : [never]
) => void;

declare const batch: Batch;
const floats = fromArray([[1, 2]], 'float32');

is<Float32Array>()(floats.data);
is<Uint16Array>()(fromBytes(new ArrayBuffer(2), [1], 'float16').data);
is<BigInt64Array>()(batch.tensor('ids', 'int64').data);
is<Tensor<'bool'>[]>()(batch.list('masks', 'bool'));
reshape(floats, [-1]) satisfies Tensor<'float32'>;
is<'float32'>()(contiguous(reshape(permute(floats, [1, 0]), [-1])).dtype);
is<Tensor<'float32'>[]>()(unstack(floats));
is<'float32'>()(unstack(floats, { axis: 1 })[0].dtype);
is<'int8'>()(unstack(cast(floats, 'int8', { round: 'nearest' }))[0].dtype);
is<'float32'>()(concat([floats, pad(floats, [null, null])]).dtype);
is<'int32'>()(take(new Int32Array(1), [0]).dtype);
is<'int64'>()(padMask([floats]).dtype);
is<'bool'>()(padMask([floats], { dtype: 'bool' }).dtype);
is<Float32Array>()(contiguous(stack([floats], { side: 'left', length: 1 }), { into: new Float32Array(2) }).data);
is<Tensor<'float32'>[]>()([floats].map(contiguous));
is<bigint[]>()(toArray(new BigInt64Array(1)));

const Reply = schema(
  {
    logits: { dtype: 'float16', shape: ['n', 1000] },
    boxes: { dtype: ['int32', 'float32'], shape: [null, 4], list: true },
    mask: { dtype: 'bool', shape: ['n'], optional: true },
  },
  { meta: z.object({ id: z.string() }) },
);
const { tensors, meta } = Reply.parse(batch);
is<number[][]>()(toArray(tensors.logits));
is<number[]>()(toArray(unstack(tensors.logits)[0]));
// A module that exports a schema must be able to name its type.
tensors satisfies TensorsByRules<{ logits: { dtype: 'float16'; shape: ['n', 1000] } }>;
// @ts-expect-error Without a dtype it is float32.
normalize(floats) satisfies Recipe<'float16'>;
is<Int32Array | Float32Array>()(tensors.boxes[0].data);
is<Uint8Array | undefined>()(tensors.mask?.data);
is<{ id: string }>()(meta);
is<Json | undefined>()(schema({}).parse(batch).meta);
encode(tensors, { meta });
// @ts-expect-error No rule has this name.
tensors.other;
// @ts-expect-error There is no such dtype.
schema({ x: { dtype: 'long', shape: [] } });

interface Inputs {
  ids: BigInt64Array;
  boxes: Tensor[];
}
interface Trace {
  id: string;
  parent?: Trace;
  tags: string[];
}
declare const inputs: Inputs;
declare const trace: Trace;
const bytes = encodeBytes(inputs, { meta: trace });
encode(inputs, { meta: { trace } });
fetch('/', { method: 'POST', body: bytes });
new Response(bytes);
new Blob([bytes]);
// @ts-expect-error Text is not a tensor.
encode(trace);
// @ts-expect-error A Date is not JSON.
encode(inputs, { meta: { at: new Date() } });
