// The parsers to fuzz. To add one, give it a target and a line in TARGETS. A target has:
//
//   mutate(random)              An input, as a list of byte strings. `fileMutator` makes this from sound files.
//   parse(input, random, vary)  The result, with all that was read. Options that change it come from `random`. Those
//                               that must not, such as `copy` or the size of a chunk, come from `vary`.
//   reference(input)            Optional. A plain reader that judges accepted input: see references.mjs.
//   isSound                     Optional. True if every input is valid, so that a refusal is a finding.
//   joins                       Optional. True if files laid end to end make a valid file.
//   partsRead                   Optional. How many of the input's first parts are always read, if not all are.
//   hasSlack(input)             Optional. Whether the format lets bytes follow this input unread.
import { looksLikeLmdb } from '../../src/dataset/lmdb/header.ts';
import { loadVerified, tensorsIn } from '../../src/files/model.ts';
import { openInput } from '../../src/files/open.ts';
import { describeFile, dtypeText, shapeText } from '../../src/files/summary.ts';
import { typeText, valueText } from '../../src/files/value-text.ts';
import { annotations, datasetValue, lmdb } from './dataset-targets.mjs';
import { npy, npz, safetensors } from './file-targets.mjs';
import { inference } from './inference-target.mjs';
import { arrowColumns, arrowRowsTarget, lz4, message, stream, table, zstd } from './native-targets.mjs';
import { envelope, frames, pickle, pyarrow, rayRow } from './python-targets.mjs';
import { roundTrip } from './round-trip-target.mjs';
import { lazyTorch, shardIndex, torch } from './torch-file-targets.mjs';
import { torchTensor } from './torch-target.mjs';
import { rangedFile, volumeChunks, volumeMeta } from './volume-targets.mjs';

const FILE_TARGETS = [
  stream,
  arrowRowsTarget,
  arrowColumns,
  pickle,
  envelope,
  pyarrow,
  safetensors,
  npy,
  npz,
  torch,
  lmdb,
];

function describeField(field) {
  if (field.kind === 'value') return typeText(field.value) + valueText(field.value, 100);
  return field.kind === 'tensors' ? dtypeText(field) + shapeText(field) : field.reason;
}

/** What inspect and verify do: tell the format by the content, describe each field, and read the tensors. */
const cli = {
  mutate: (random) => random.pick(FILE_TARGETS).mutate(random),
  async parse([bytes]) {
    const { opened } = await openInput(bytes, { name: 'x' });
    const results = [describeFile(opened, opened.count ?? 0, bytes.length)];
    for await (const entry of opened.entries()) {
      const item = await loadVerified(entry);
      results.push(item.fields.map(describeField));
      for (const tensor of tensorsIn(item.fields)) {
        const count = tensor.shape.reduce((product, length) => product * length, 1);
        if (count > 0) results.push(await tensor.read(0, Math.min(count, 2 ** 16)));
      }
    }
    return results;
  },
  joins: true,
  hasSlack: ([bytes]) => looksLikeLmdb(bytes),
};

export const TARGETS = {
  message,
  table,
  stream,
  pickle,
  'torch-tensor': torchTensor,
  'round-trip': roundTrip,
  'ray-row': rayRow,
  frames,
  envelope,
  pyarrow,
  'arrow-rows': arrowRowsTarget,
  'arrow-columns': arrowColumns,
  lz4,
  zstd,
  safetensors,
  npy,
  npz,
  torch,
  'torch-lazy': lazyTorch,
  'shard-index': shardIndex,
  'volume-meta': volumeMeta,
  'volume-chunks': volumeChunks,
  'open-file': rangedFile,
  lmdb,
  'dataset-value': datasetValue,
  annotations,
  inference,
  cli,
};
