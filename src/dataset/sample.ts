// The fields of one annotation: an image, its mask and the sentences that refer to it.
import { describeValue, quote } from '../errors.js';
import type { JsonValue } from '../formats/json-text.js';
import { PyFloat } from '../pickle/python-value.js';

/** What one annotation says. A field that has a problem is left out. */
export interface Sample {
  imageName?: string;
  /** The first that exists is the mask. */
  maskNames?: string[];
  /** The record's fields after `img` and `mask`. Meaningless if there are problems. */
  fields: Record<string, JsonValue>;
  /** `sentences_num` is not the number of sentences. */
  isMiscounted: boolean;
  problems: string[];
}

const REQUIRED = ['img_name', 'segment_id', 'cat', 'sentences_num', 'sentences'];
const NAMES_SHOWN = 8;

function describeJson(value: JsonValue | undefined): string {
  if (value instanceof Map) return 'an object';
  if (value instanceof PyFloat) return String(value.value);
  if (value === undefined) return 'nothing';
  return Array.isArray(value) ? 'an array' : describeValue(value);
}

/**
 * What Python's `str` gives for an id; a float that it would print with an exponent is no id.
 * Spreadsheets and pandas turn 42 into 42.0 and rename no file, so a whole float has a second spelling.
 */
function idTexts(id: JsonValue): string[] | undefined {
  if (typeof id === 'string' || typeof id === 'number' || typeof id === 'bigint') return [String(id)];
  if (!(id instanceof PyFloat)) return undefined;
  const size = Math.abs(id.value);
  if (!(size < 1e16 && (size >= 1e-4 || Object.is(id.value, 0)))) return undefined;
  return Number.isInteger(size) ? [`${id.value}.0`, String(id.value)] : [String(id.value)];
}

function countOf(value: JsonValue): number | undefined {
  const count =
    value instanceof PyFloat ? value.value : typeof value === 'string' && /^\d+$/.test(value) ? +value : value;
  return Number.isInteger(count) ? (count as number) : undefined;
}

/** An escape such as \ud800 makes text that UTF-8 cannot hold. */
function isStorable(value: JsonValue): boolean {
  if (typeof value === 'string') return value.isWellFormed();
  if (value instanceof Map) return [...value].every(([name, item]) => name.isWellFormed() && isStorable(item));
  return !Array.isArray(value) || value.every(isStorable);
}

function readSentences(sentences: JsonValue, problems: string[]): JsonValue[] {
  if (!Array.isArray(sentences)) {
    problems.push(`sentences must be an array; got ${describeJson(sentences)}`);
    return [];
  }
  const texts = sentences.map((sentence) => (sentence instanceof Map ? sentence.get('sent') : undefined));
  const odd = texts.findIndex((text) => typeof text !== 'string');
  if (odd < 0) return texts as string[];
  problems.push(
    sentences[odd] instanceof Map
      ? `sentences[${odd}].sent must be text; got ${describeJson(texts[odd])}`
      : `sentences[${odd}] must be an object with "sent"; got ${describeJson(sentences[odd])}`,
  );
  return [];
}

function describeMissing(item: Map<string, JsonValue>, missing: string[]): string {
  const shown = [...item.keys()].slice(0, NAMES_SHOWN).map(quote).join(', ');
  const problem = `has no ${missing.join(', ')} (its fields are ${shown || 'none'}${item.size > NAMES_SHOWN ? ', …' : ''})`;
  const isWrapper =
    missing.length === REQUIRED.length &&
    [...item.values()].some((value) => value instanceof Map || (Array.isArray(value) && value[0] instanceof Map));
  return isWrapper ? `${problem}; the records must be the file's top-level array, or one a line` : problem;
}

/** Takes the fields from an annotation, and lists what is wrong with them. */
export function readSample(item: JsonValue): Sample {
  const problems: string[] = [];
  const sample: Sample = { fields: {}, isMiscounted: false, problems };
  if (!(item instanceof Map)) {
    problems.push(`expected an object; got ${describeJson(item)}`);
    return sample;
  }
  const missing = REQUIRED.filter((name) => !item.has(name));
  if (missing.length > 0) problems.push(describeMissing(item, missing));
  const [name, id, cat = null, count, sentences = []] = REQUIRED.map((field) => item.get(field));

  if (typeof name === 'string' && name !== '') sample.imageName = name;
  else if (name !== undefined) problems.push(`img_name must be a file name; got ${describeJson(name)}`);

  const stems = id === undefined ? undefined : idTexts(id);
  if (stems) sample.maskNames = stems.map((stem) => `${stem}.png`);
  else if (id !== undefined) problems.push(`segment_id must be a number or text; got ${describeJson(id)}`);

  if (count !== undefined && countOf(count) === undefined) {
    problems.push(`sentences_num must be a whole number; got ${describeJson(count)}`);
  }
  const sents = readSentences(sentences, problems);
  sample.isMiscounted = countOf(count ?? null) !== sents.length;
  sample.fields = { cat, seg_id: id ?? null, img_name: name ?? null, num_sents: count ?? null, sents };
  if (!Object.values(sample.fields).every(isStorable)) problems.push('has text with a lone surrogate, such as \\ud800');
  return sample;
}
