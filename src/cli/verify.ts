import { describeFile } from '../files/summary.js';
import { counted, formatCount } from '../files/text.js';
import { type VerifyResult, verifySource } from '../files/verify.js';
import { type Io, styled, write } from './io.js';
import { type ReadFlags, withSources } from './sources.js';

function checksumText({ count, checksummedCount }: VerifyResult): string {
  if (checksummedCount === 0) return 'the structure is whole, but there are no checksums to vouch for the values';
  if (checksummedCount === count) return 'the structure is whole, and the checksums match';
  return `the structure is whole, and the checksums match in the ${formatCount(checksummedCount)} that have them`;
}

/** The `verify` command. */
export async function verify(file: string, flags: ReadFlags, io: Io): Promise<void> {
  const found = await withSources([file], flags, io, ([source], options) => verifySource(source, options));
  const { count, tensorCount, skippedCount, rawCount } = found;
  const contents = [describeFile(found, count, undefined), tensorCount > 0 && counted(tensorCount, 'tensor')];
  const lines = [
    `${styled(io, io.stdout, 'green', 'OK')}: ${contents.filter(Boolean).join(', ')}; ${checksumText(found)}`,
    skippedCount > 0 && `Not checked: ${counted(skippedCount, 'field')} of other types, which inspect lists`,
    rawCount > 0 && `Not decoded: ${counted(rawCount, 'record')} of plain bytes`,
  ];
  await write(io.stdout, `${lines.filter(Boolean).join('\n')}\n`);
}
