// What `pyarrow.serialize` wrote until pyarrow 12 removed it:
//   four 32-bit counts: tensors, sparse tensors, ndarrays, buffers;
//   an Arrow IPC stream of one row, a dense union whose children hold the values of each Python type, nested;
//   the tensors, ndarrays and buffers to which the unions refer by index.
export { decodePyarrow, readPyarrow } from './read.js';
export { encodePyarrow, pyarrowParts } from './write.js';
