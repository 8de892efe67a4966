export { premultiply, unpremultiply } from './alpha';
export { buildTable } from './coefficients';
export { normalizeChannel } from './normalize';
export { resampleAcross, resampleDown } from './resample';
