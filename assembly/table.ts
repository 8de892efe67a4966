export function checkTable(tablePtr: usize, tableBytes: u32, resultPtr: usize): i32 {
  return load<i32>(tablePtr + tableBytes + resultPtr);
}
