import { expect } from 'vitest';

/** A matcher for `toThrow` and `rejects.toThrow`: our error, with this code and a message like this. */
export const refusal = (code, message = /./) =>
  expect.objectContaining({ name: 'TensorwireError', code, message: expect.stringMatching(message) });

/** The refusal that names this limit. */
export const pastLimit = (limit) => refusal('LIMIT_EXCEEDED', new RegExp(`the ${limit} limit`));
