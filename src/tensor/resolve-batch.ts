import { namedValues, resolveNamed } from './batch-input.js';
import type { Source } from './input.js';
import type { BatchInput } from './types.js';

/** Every entry of a batch, checked, in order. */
export function resolveBatch(input: BatchInput): [string, Source | Source[]][] {
  const { names, values } = namedValues(input);
  return names.map((name, place) => {
    const value = values[place];
    if (!Array.isArray(value)) return [name, resolveNamed(value, name)];
    return [name, Array.from(value, (member, index) => resolveNamed(member, name, index))];
  });
}
