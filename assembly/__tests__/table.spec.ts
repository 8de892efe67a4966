import { BAD_ELEMENT_COUNT, BAD_EXTENT, BAD_MAGIC, BAD_OFFSET } from '../../src/codec/layout';
import { frameMessage, isOwnFrame, writeFrame } from '../frame';
import { checkTable, layTable } from '../table';

const MESSAGE = memory.data(1024, 64);
const TABLE = MESSAGE + 432;
const TABLE_BYTES: u32 = 121;
const RESULT = memory.data(8, 4);

/** One name, "x", for a list of uint8[3] and float64[2, 2], in memory that is otherwise dirty. */
function startTable(): void {
  memory.fill(MESSAGE, 0xee, 1024);
  const counts: u32[] = [1, 2, 3, 1, 0];
  for (let i = 0; i < counts.length; i++) store<u32>(TABLE + i * 4, counts[i], 32);
  store<u32>(TABLE, 1 | (1 << 16), 68);
  store<u32>(TABLE, 14 | (2 << 16), 84);
  store<u64>(TABLE, 3, 88);
  store<u64>(TABLE, 2, 96);
  store<u64>(TABLE, 2, 104);
  store<u32>(TABLE, 1, 112);
  store<u32>(TABLE, 2, 116);
  store<u8>(TABLE, 0x78, 120);
}

function faultWith(at: u32, value: u64): i32 {
  startTable();
  layTable(TABLE, 0);
  store<u64>(TABLE + at, value);
  return checkTable(TABLE, TABLE_BYTES, RESULT);
}

describe('the offset table', () => {
  it('starts each tensor on a multiple of 16', () => {
    startTable();
    expect<u32>(layTable(TABLE, 0)).toBe(48);
    expect<u64>(load<u64>(TABLE, 56)).toBe(0);
    expect<u64>(load<u64>(TABLE, 72)).toBe(16);
    expect<u32>(load<u32>(TABLE, 80)).toBe(1);
  });

  it("resolves each slice to its array's length, and gives the alignment", () => {
    expect<i32>(faultWith(72, 16)).toBe(0);
    expect<u32>(load<u32>(TABLE, 60)).toBe(3);
    expect<u32>(load<u32>(TABLE, 76)).toBe(4);
    expect<u32>(load<u32>(RESULT)).toBe(8);
  });

  it('refuses overlaps, overruns and shapes that wrap', () => {
    expect<i32>(faultWith(72, 0)).toBe(BAD_OFFSET);
    expect<u32>(load<u32>(RESULT)).toBe(1);
    expect<i32>(faultWith(72, 0xfffffffffffffff0)).toBe(BAD_OFFSET);
    expect<i32>(faultWith(72, 32)).toBe(BAD_EXTENT);
    expect<i32>(faultWith(96, 0x8000000000000000)).toBe(BAD_ELEMENT_COUNT);
    expect<i32>(faultWith(0, 0)).toBe(BAD_MAGIC);
  });
});

describe('the frame', () => {
  it('zeroes all padding and ends with the marker', () => {
    startTable();
    frameMessage(MESSAGE, TABLE_BYTES, layTable(TABLE, MESSAGE + 576));
    for (let at = 553; at < 576; at++) expect<u8>(load<u8>(MESSAGE + at)).toBe(0);
    for (let at = 579; at < 592; at++) expect<u8>(load<u8>(MESSAGE + at)).toBe(0);
    for (let at = 624; at < 640; at++) expect<u8>(load<u8>(MESSAGE + at)).toBe(0);
    expect<u64>(load<u64>(MESSAGE, 640)).toBe(0xffffffff);
    expect<u8>(load<u8>(MESSAGE, 648)).toBe(0xee);
  });

  it('is recognised only with every byte in place', () => {
    startTable();
    writeFrame(MESSAGE, TABLE_BYTES, 48);
    expect<u8>(load<u8>(MESSAGE, 576)).toBe(0xee);
    expect<bool>(isOwnFrame(MESSAGE, TABLE_BYTES, 48)).toBe(true);
    for (let at = 0; at < 432; at++) {
      store<u8>(MESSAGE + at, load<u8>(MESSAGE + at) ^ 1);
      expect<bool>(isOwnFrame(MESSAGE, TABLE_BYTES, 48)).toBe(false);
      store<u8>(MESSAGE + at, load<u8>(MESSAGE + at) ^ 1);
    }
  });
});
