export { type FromTableOptions, fromColumns, fromTable, type ReadArrowOptions, readArrow } from './read.js';
export type { FromColumnsOptions } from './read-columns.js';
export { toTable } from './to-table.js';
export { toColumns } from './write-columns.js';
export { type ToTableOptions, type WriteArrowOptions, writeArrow } from './write-rows.js';
