export { decodeDTypePickle, decodePickle, type PickleOptions } from './decode.js';
export { encodeDTypePickle, encodePickle, pickleParts } from './encode.js';
