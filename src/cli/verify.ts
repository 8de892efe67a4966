import { pacer } from '../dataset/pace.js';
import { KEYS_KEY, type SourceDataset } from '../dataset/records.js';
import { fail } from '../errors.js';
import { type Io, styled, write } from './io.js';
import { blocksOf } from './read/lazy-tensor.js';
import { at, type Item, type Opened, tensorsIn } from './read/model.js';
import { withSources } from './sources.js';
import { describeFile } from './summary.js';
import { counted, formatCount } from './text.js';

interface Tally {
  items: number;
  tensors: number;
  checksummed: number;
  unread: number;
  /** Records in no encoding that we know. */
  raw: number;
  firstRaw?: string;
}

async function readThrough(item: Item): Promise<Item> {
  await item.check?.();
  // Reading a tensor is what inflates it, and what checks the sums of zip members and of chunks.
  for (const tensor of tensorsIn(item.fields)) for await (const _ of blocksOf(tensor));
  return item;
}

async function checkDataset(dataset: SourceDataset, tally: Tally, pace: () => Promise<void>): Promise<void> {
  // Damage to a record's first bytes hides its encoding, and shows only by contrast with the others.
  if (tally.raw > 0 && tally.raw <= tally.items / 2 && dataset.has(KEYS_KEY)) {
    fail('BAD_DATA', `${tally.firstRaw}: unlike most records, it is not a pyarrow blob, a pickle or a native message`);
  }
  dataset.checkIndex();
  for (const _ of dataset.lmdb.entries()) await pace();
}

async function checkAll(opened: Opened, signal: AbortSignal): Promise<Tally> {
  const tally: Tally = { items: 0, tensors: 0, checksummed: 0, unread: 0, raw: 0 };
  const pace = pacer(signal);
  for await (const { label, load } of opened.entries()) {
    const { fields, checksummed, encoding } = await at(label, async () => readThrough(await load()));
    tally.items++;
    tally.tensors += tensorsIn(fields).length;
    tally.unread += fields.filter(({ kind }) => kind === 'unread').length;
    if (checksummed) tally.checksummed++;
    if (encoding === 'raw' && tally.raw++ === 0) tally.firstRaw = label;
    await pace();
  }
  if (opened.dataset) await checkDataset(opened.dataset, tally, pace);
  return tally;
}

function checksumText({ items, checksummed }: Tally): string {
  if (checksummed === 0) return 'the structure is whole, but there are no checksums to vouch for the values';
  if (checksummed === items) return 'the structure is whole, and the checksums match';
  return `the structure is whole, and the checksums match in the ${formatCount(checksummed)} that have them`;
}

export async function verify(file: string, io: Io): Promise<void> {
  const lines = await withSources(io, async (sources) => {
    const { label, opened } = await sources.open(file);
    const tally = await at(label, () => checkAll(opened, io.signal));
    const contents = [
      describeFile(opened, tally.items, undefined),
      tally.tensors > 0 && counted(tally.tensors, 'tensor'),
    ];
    return [
      `${styled(io, io.stdout, 'green', 'OK')}: ${contents.filter(Boolean).join(', ')}; ${checksumText(tally)}`,
      tally.unread > 0 && `Not checked: ${counted(tally.unread, 'field')} of other types, which inspect lists`,
      tally.raw > 0 && `Not decoded: ${counted(tally.raw, 'record')} of plain bytes`,
    ];
  });
  await write(io.stdout, `${lines.filter(Boolean).join('\n')}\n`);
}
