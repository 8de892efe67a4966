// Checks the names in an options object, so that a misspelt option never passes in silence.
import { describeValue, fail, quote } from './errors.js';

/** Advice for a name that people expect but that is not an option, such as `mean` on `cast`. */
export type OptionHints = Readonly<Record<string, string>>;

/** The most warnings that one process prints, so that names from outside cannot fill the memory or the log. */
const MOST_WARNINGS = 100;
const NO_OPTIONS = /* @__PURE__ */ Object.freeze({});
const warned = /* @__PURE__ */ new Set<string>();

/** How many letters must be added, dropped or changed to turn one word into the other. */
function editDistance(from: string, to: string): number {
  let above = Array.from({ length: to.length + 1 }, (_, column) => column);
  for (let line = 0; line < from.length; line++) {
    const costs = [line + 1];
    for (let column = 0; column < to.length; column++) {
      const changed = above[column] + (from[line] === to[column] ? 0 : 1);
      costs.push(Math.min(changed, above[column + 1] + 1, costs[column] + 1));
    }
    above = costs;
  }
  return above[to.length];
}

/** The known name that was most likely meant: one with few letters wrong, or one that is part of the other. */
function nearestName(name: string, known: readonly string[]): string | undefined {
  const typed = name.slice(0, 64).toLowerCase();
  const distances = known.map((candidate) => {
    const right = candidate.toLowerCase();
    const overlaps = typed.length > 2 && (typed.includes(right) || right.includes(typed));
    return Math.min(editDistance(typed, right), overlaps ? 2 : Number.POSITIVE_INFINITY);
  });
  const least = Math.min(...distances);
  return least <= 2 ? known[distances.indexOf(least)] : undefined;
}

function describeUnknown(caller: string, name: string, known: readonly string[], hints?: OptionHints): string {
  const nearest = nearestName(name, known);
  const choices = nearest ? `did you mean "${nearest}"?` : `its options are ${known.join(', ')}`;
  return `${caller} has no option ${quote(name)}; ${hints && Object.hasOwn(hints, name) ? hints[name] : choices}`;
}

/** Prints a warning the first time that its key occurs. The text is built only then. */
export function warnOnce(key: string, message: () => string): void {
  if (warned.has(key) || warned.size >= MOST_WARNINGS) return;
  warned.add(key);
  console.warn(`tensorwire: ${message()}`);
}

function warnOfName(caller: string, name: string, known: readonly string[], hints?: OptionHints): void {
  warnOnce(`${caller} ${name}`, () => describeUnknown(caller, name, known, hints));
}

function warnOfType(caller: string, options: unknown): void {
  warnOnce(caller, () => `${caller} takes its options in an object, and ignores ${describeValue(options)}`);
}

/** A number counts as no options, since `list.map(fn)` passes the index in their place. */
const isAbsent = (options: unknown): boolean => options == null || typeof options === 'number';

/**
 * Gives the options, or an empty object where there are none, and warns once for each unknown name.
 * It is for the functions of the first release, whose callers must keep running.
 */
export function warnUnknownOptions<T extends object>(
  caller: string,
  options: T | null | undefined,
  known: readonly (keyof T & string)[],
  hints?: OptionHints,
): Partial<T> {
  if (isAbsent(options)) return NO_OPTIONS;
  if (typeof options !== 'object') {
    warnOfType(caller, options);
    return NO_OPTIONS;
  }
  for (const name in options) {
    if (!known.includes(name) && options[name] !== undefined) warnOfName(caller, name, known, hints);
  }
  return options as T;
}

/** Gives the options, or an empty object where there are none, and throws on an unknown name. */
export function refuseUnknownOptions<T extends object>(
  caller: string,
  options: T | null | undefined,
  known: readonly (keyof T & string)[],
  hints?: OptionHints,
): Partial<T> {
  if (isAbsent(options)) return NO_OPTIONS;
  if (typeof options !== 'object' || Array.isArray(options)) {
    fail('INVALID_ARGUMENT', `${caller} takes its options in an object; got ${describeValue(options)}`);
  }
  for (const name in options) {
    if (known.includes(name) || options[name] === undefined) continue;
    fail('INVALID_ARGUMENT', describeUnknown(caller, name, known, hints));
  }
  return options as T;
}

/** Throws on a number in place of the options. The caller means it as `name`, so to ignore it gives a wrong result. */
export function refuseBareNumber(caller: string, options: unknown, name: string): void {
  if (typeof options === 'number') fail('INVALID_ARGUMENT', `${caller} takes its ${name} as { ${name}: ${options} }`);
}
