import { describeValue, fail, quote, TensorwireError, within } from '../errors.js';
import { refuseUnknownOptions } from '../options.js';
import { namedValues } from './batch-input.js';
import { type DType, dtypeInfo } from './dtype.js';
import { denseTensor, resolveInput } from './input.js';
import { formatShape } from './shape.js';
import type { SchemaIssue, SchemaResult, StandardSchema } from './standard-schema.js';
import { type TensorMap, TensorMapBase } from './tensor-map.js';
import type { BatchInput, Json, Tensor } from './types.js';

/** What one name of a batch must hold. */
export interface TensorRule {
  /** One dtype, or a list of those that will do. */
  readonly dtype: DType | readonly DType[];
  /** For each axis a length, null for any, or a name that stands for one length wherever it occurs. */
  readonly shape: readonly (number | null | string)[];
  /** A list of tensors, each of which must follow the rule. */
  readonly list?: boolean;
  readonly optional?: boolean;
}

type TensorByRule<R extends TensorRule> = Tensor<
  R['dtype'] extends readonly (infer D extends DType)[] ? D : Extract<R['dtype'], DType>
> & {
  shape: Lengths<R['shape']>;
};
type Lengths<Shape> = { -readonly [Axis in keyof Shape]: number };
type Listed<Flag, T> = Flag extends true ? T[] : T;
type ValueByRule<R extends TensorRule> = Listed<'list' extends keyof R ? R['list'] : false, TensorByRule<R>>;
type IsOptional<R> = 'optional' extends keyof R ? (true extends R['optional'] ? true : false) : false;

/** The record of tensors that a set of rules admits. */
export type TensorsByRules<Rules extends Record<keyof Rules, TensorRule>> = {
  -readonly [Name in keyof Rules as IsOptional<Rules[Name]> extends true ? never : Name]: ValueByRule<Rules[Name]>;
} & {
  -readonly [Name in keyof Rules as IsOptional<Rules[Name]> extends true ? Name : never]?: ValueByRule<Rules[Name]>;
};

/** Checks batches against rules. It is also a Standard Schema. */
export interface Schema<Tensors, Meta>
  extends StandardSchema<TensorMap | BatchInput, { tensors: Tensors; meta: Meta }> {
  /** Gives the tensors that the rules name, with no copy, and the meta. A batch that breaks a rule is `BAD_DATA`. */
  parse(batch: TensorMap | BatchInput): { tensors: Tensors; meta: Meta };
}

export interface SchemaOptions<Meta> {
  /** A validator for the batch's meta, from any library that implements Standard Schema. */
  meta?: StandardSchema<unknown, Meta>;
}

interface CheckedRule extends TensorRule {
  readonly name: string;
  readonly dtype: readonly DType[];
}

/** Each named length, with the tensor that first gave it a value. */
type NamedLengths = Map<string, { length: number; name: string; index: number | undefined }>;

type Parsed = SchemaResult<{ tensors: unknown; meta: unknown }>;

const RULE_KEYS = ['dtype', 'shape', 'list', 'optional'] as const;
const ISSUES_IN_MESSAGE = 8;

const labelOf = (name: string, index?: number): string => quote(name) + (index === undefined ? '' : `[${index}]`);

function checkRule(name: string, given: TensorRule): CheckedRule {
  const { dtype, shape, list = false, optional = false } = refuseUnknownOptions('a rule', given, RULE_KEYS);
  const dtypes = (Array.isArray(dtype) && dtype.length > 0 ? dtype : [dtype]).map((each) => dtypeInfo(each).name);
  const isLength = (length: unknown): boolean =>
    length === null || typeof length === 'string' || (Number.isSafeInteger(length) && (length as number) >= 0);
  if (!Array.isArray(shape) || ![...shape].every(isLength)) {
    const got = Array.isArray(shape) ? formatShape(shape.map(describeValue)) : describeValue(shape);
    fail('INVALID_ARGUMENT', `shape must have a length, a name or null for each axis; got ${got}`);
  }
  if (typeof list !== 'boolean' || typeof optional !== 'boolean')
    fail('INVALID_ARGUMENT', 'list and optional must be true or false');
  return { name, dtype: dtypes, shape: [...shape], list, optional };
}

/** How a tensor breaks its rule, as the end of a sentence, if it does. */
function faultOf(
  { dtype, shape }: Tensor,
  rule: CheckedRule,
  index: number | undefined,
  named: NamedLengths,
): string | undefined {
  if (!rule.dtype.includes(dtype)) return `is ${dtype}, but must be ${rule.dtype.join(' or ')}`;
  if (shape.length !== rule.shape.length) {
    return `has the shape ${formatShape(shape)}, but must have ${formatShape(rule.shape.map((length) => length ?? 'any'))}`;
  }
  for (let axis = 0; axis < shape.length; axis++) {
    const wanted = rule.shape[axis];
    const length = shape[axis];
    if (typeof wanted === 'number' && length !== wanted)
      return `has ${length} along axis ${axis}, but must have ${wanted}`;
    if (typeof wanted !== 'string') continue;
    const first = named.get(wanted);
    if (!first) named.set(wanted, { length, name: rule.name, index });
    else if (first.length !== length) {
      return `has ${length} along axis ${axis}, but ${labelOf(first.name, first.index)} set ${wanted} to ${first.length}`;
    }
  }
  return undefined;
}

/** The value of one name, if it follows its rule. Otherwise it adds an issue. */
function readValue(
  value: unknown,
  rule: CheckedRule,
  isTrusted: boolean,
  named: NamedLengths,
  issues: SchemaIssue[],
): unknown {
  const { name, list } = rule;
  const members = Array.isArray(value) ? value : [value];
  const tensors: Tensor[] = [];
  let fault: string | undefined;
  let index: number | undefined;
  if (value === undefined) fault = 'is missing';
  else if (!list && members.length !== 1) fault = `is a list of ${members.length}, but must be one tensor`;
  for (let i = 0; !fault && i < members.length; i++) {
    index = list ? i : undefined;
    try {
      // The values of a record or a Map, unlike those of a TensorMap, are not yet checked.
      const tensor = isTrusted ? members[i] : denseTensor(resolveInput(members[i]));
      fault = tensor ? faultOf(tensor, rule, index, named) : 'is a view or a recipe; give it to contiguous() first';
      tensors.push(tensor);
    } catch (error) {
      if (!(error instanceof TensorwireError)) throw error;
      fault = `is not a Tensor: ${error.message}`;
    }
  }
  if (fault)
    issues.push({ message: `${labelOf(name, index)} ${fault}`, path: index === undefined ? [name] : [name, index] });
  return list ? tensors : tensors[0];
}

function metaIssue({ message, path = [] }: SchemaIssue): SchemaIssue {
  const keys = Array.from(path, (segment) => (typeof segment === 'object' ? segment.key : segment));
  const steps = keys.map((key) => `[${describeValue(key)}]`);
  return { message: `meta${steps.join('')}: ${message}`, path: ['meta', ...keys] };
}

function validate(
  batch: unknown,
  rules: readonly CheckedRule[],
  metaSchema: StandardSchema | undefined,
): Parsed | Promise<Parsed> {
  const isTrusted = batch instanceof TensorMapBase;
  let map = batch as ReadonlyMap<string, unknown>;
  try {
    if (!isTrusted) {
      const { names, values } = namedValues(batch);
      map = new Map(names.map((name, place) => [name, values[place]]));
    }
  } catch (error) {
    if (!(error instanceof TensorwireError)) throw error;
    return { issues: [{ message: error.message }] };
  }
  const issues: SchemaIssue[] = [];
  const named: NamedLengths = new Map();
  const entries: [string, unknown][] = [];
  for (const rule of rules) {
    const value = map.get(rule.name);
    if (value !== undefined || !rule.optional)
      entries.push([rule.name, readValue(value, rule, isTrusted, named, issues)]);
  }
  const finish = (result: SchemaResult<unknown>): Parsed => {
    if (result.issues) return { issues: [...issues, ...result.issues.map(metaIssue)] };
    return issues.length > 0 ? { issues } : { value: { tensors: Object.fromEntries(entries), meta: result.value } };
  };
  const meta = isTrusted ? batch.meta : undefined;
  const result = metaSchema ? metaSchema['~standard'].validate(meta) : { value: meta };
  return 'then' in result ? result.then(finish) : finish(result);
}

/**
 * Makes a checker for batches, whose `parse` gives a typed record of tensors or says what is wrong with them.
 *
 * @example
 * const Request = schema({ ids: { dtype: 'int64', shape: ['n', 'seq'] }, mask: { dtype: 'bool', shape: ['n', 'seq'] } });
 * const { ids, mask } = Request.parse(decode(body)).tensors;
 */
export function schema<const Rules extends Record<keyof Rules, TensorRule>, Meta = Json | undefined>(
  rules: Rules,
  options?: SchemaOptions<Meta>,
): Schema<TensorsByRules<Rules>, Meta> {
  const { meta } = refuseUnknownOptions('schema', options, ['meta']);
  if (meta !== undefined && typeof meta?.['~standard']?.validate !== 'function') {
    const expected = 'a Standard Schema, such as one of zod or valibot';
    fail('INVALID_ARGUMENT', `meta must be ${expected}; got ${describeValue(meta)}`);
  }
  if (typeof rules !== 'object' || rules === null || Symbol.iterator in rules) {
    fail('INVALID_ARGUMENT', `schema takes a record from names to rules; got ${describeValue(rules)}`);
  }
  const checked = Object.entries<TensorRule>(rules).map(([name, rule]) =>
    within(`the rule for ${quote(name)}`, () => checkRule(name, rule)),
  );
  const check = (batch: unknown): Parsed | Promise<Parsed> => validate(batch, checked, meta);
  const parse = (batch: unknown): unknown => {
    const result = check(batch);
    if ('then' in result) {
      // Nobody waits for it, and its rejection must not end the process.
      result.catch(() => {});
      const cure = "await the schema's ['~standard'].validate(batch)";
      fail('INVALID_ARGUMENT', `the validator of meta is asynchronous; ${cure}`);
    }
    if (!result.issues) return result.value;
    const messages = result.issues.slice(0, ISSUES_IN_MESSAGE).map(({ message }) => message);
    const more = result.issues.length - messages.length;
    return fail('BAD_DATA', messages.join('; ') + (more > 0 ? `; and ${more} more` : ''));
  };
  const standard = { version: 1, vendor: 'tensorwire', validate: check };
  return { parse, '~standard': standard } as Schema<TensorsByRules<Rules>, Meta>;
}
