export { type CenterCropOptions, centerCrop, type Letterbox, type LetterboxOptions, letterbox } from './geometry.js';
export type { ImageInput, ImageResult } from './input.js';
export { type NormalizeOptions, normalize } from './normalize.js';
export { type ResizeOptions, resize } from './resize.js';
