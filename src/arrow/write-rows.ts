import { tableEnd, tableStart } from '../arrow-ipc/own-file.js';
import { concatBytes, copyOf } from '../bytes.js';
import { isBatch } from '../codec/batch.js';
import { CompressedBatch } from '../codec/compress.js';
import { type EncodeOptions, encodeInto } from '../codec/encode.js';
import type { Parts } from '../codec/message.js';
import { partsOf } from '../codec/parts.js';
import { messageOf } from '../codec/record.js';
import { frameRecord } from '../codec/record-parts.js';
import { describeValue, fail, oneOf, withContext } from '../errors.js';
import { writeRayRow } from '../formats/ray-table.js';
import { totalLength } from '../io/source.js';
import { ORDINARY_MEMORY } from '../kernel/pool.js';
import { warnUnknownOptions } from '../options.js';
import { isOneBatch } from '../tensor/batch-input.js';
import type { BatchInput } from '../tensor/types.js';

export type Dialect = 'native' | 'ray';

export interface ToTableOptions extends EncodeOptions {
  /** `native` is the default. `ray` is the Ray tensor table, which has no `meta`, checksum or compression. */
  dialect?: Dialect;
}

export interface WriteArrowOptions extends Omit<ToTableOptions, 'meta'> {
  /** `stream` is the default. `file` is the form with a footer, also known as Feather. */
  format?: 'stream' | 'file';
}

const WRITE_OPTIONS = ['dialect', 'format', 'checksum', 'compress'] as const;

function checkDialect({ dialect, meta, checksum, compress }: ToTableOptions): Dialect {
  const checked = oneOf('dialect', dialect, ['native', 'ray']);
  const lost = checksum ? 'a checksum' : compress ? 'compressed tensors' : meta !== undefined && 'meta';
  return checked === 'ray' && lost ? fail('UNSUPPORTED', `the Ray dialect has no place for ${lost}`) : checked;
}

/** The two values of a row: views on a Batch that can be used as it is, else in ordinary memory. */
export function packRow(input: BatchInput, options: ToTableOptions): Parts {
  if (checkDialect(options) === 'ray') {
    const { metadata, buffer } = writeRayRow(input);
    return { table: metadata, payload: buffer };
  }
  const { meta, checksum, compress = input instanceof CompressedBatch } = options;
  if (isBatch(input) && meta === undefined && !checksum) return partsOf(messageOf(input, compress));
  return partsOf(encodeInto(ORDINARY_MEMORY, input, { meta, checksum, compress }).bytes);
}

function packRecords(batches: BatchInput | Iterable<BatchInput>, options: ToTableOptions): Uint8Array[][] {
  const inputs = isOneBatch(batches) ? [batches] : batches;
  if (!(Symbol.iterator in inputs)) {
    fail('INVALID_ARGUMENT', `expected a batch or a synchronous iterable of them; got ${describeValue(inputs)}`);
  }
  return Array.from(inputs, (input, row) => {
    try {
      const { table, payload } = packRow(input, options);
      // A generator may release a Batch as soon as it is asked for the next.
      const mayChange = isBatch(input) && !Array.isArray(inputs);
      return frameRecord({ table, payload: mayChange ? copyOf(payload) : payload }, false);
    } catch (error) {
      throw withContext(error, `batch ${row}`);
    }
  });
}

/**
 * Arrow IPC bytes in a new buffer, with a record batch of one row for each batch.
 *
 * @example
 * await writeFile('batches.arrow', writeArrow([{ ids: Int32Array.of(1, 2, 3) }], { format: 'file' }));
 */
export function writeArrow(
  batches: BatchInput | Iterable<BatchInput>,
  options: WriteArrowOptions = {},
): Uint8Array<ArrayBuffer> {
  const { dialect, format, checksum, compress } = warnUnknownOptions('writeArrow', options, WRITE_OPTIONS);
  const form = oneOf('format', format, ['stream', 'file']);
  const records = packRecords(batches, { dialect: checkDialect({ dialect, checksum, compress }), checksum, compress });
  return concatBytes([...tableStart(form), ...records.flat(), ...tableEnd(form, records.map(totalLength))]);
}
