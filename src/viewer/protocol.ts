// What the page asks of its worker. All text is ready to show, and all of it is shown as text.
import type { ReadEncoding } from '../dataset/values.js';
import type { Box, Layout } from '../files/plane.js';
import type { Position } from '../files/stats.js';
import type { Target } from '../files/survey.js';

export interface FileView {
  name: string;
  summary: string;
  /** "batch" or "record", where the file holds a run of them. */
  unit: string | undefined;
  count: number;
  /** The server's number for this state of the file. */
  version: number | undefined;
}

export interface FieldView {
  /** No two fields of an item have the same. */
  name: string;
  /** Such as "float32 [2, 3]". */
  type: string;
  /** How many tensors it holds; 0 for any other value. */
  tensorCount: number;
  text: string | undefined;
  /** Where the value is an encoded image. */
  image: Pixels | undefined;
}

export interface ItemView {
  /** A record's key. */
  key: string | undefined;
  fields: FieldView[];
  meta: string | undefined;
  /** The mask laid over the image, where there is one of each. */
  overlay: Pixels | undefined;
}

export interface Pixels {
  width: number;
  height: number;
  rgba: Uint8ClampedArray<ArrayBuffer>;
}

/** Which part of a tensor to show. What is left out gets a default. */
export interface Choice {
  /** The place in a list. */
  member?: number;
  /** The index of the chosen element, which also picks the picture. */
  at?: number[];
  /** Each step halves the rows and columns that the picture shows. */
  zoom?: number;
  /** The picture's first row and column. By default the chosen element is in the middle. */
  corner?: number[];
  /** Shows one channel of an image as a heat map. */
  heat?: boolean;
  /** Reads the tensor through, however large it is. */
  whole?: boolean;
}

/** A ring round a bad value, placed by its share of the picture's width and height. */
export interface Mark {
  kind: 'NaN' | 'infinity' | 'outlier';
  x: number;
  y: number;
}

export interface Picture extends Pixels {
  box: Box;
  marks: Mark[];
  /** The colours of a heat map, from `low` to `high`. */
  ramp: { low: string; high: string; colours: string[] } | undefined;
  /** The kinds of bad value in it. */
  kinds: Mark['kind'][];
  caption: string;
}

/** The values around the chosen one, with all their digits. A cell of an image has one for each channel. */
export interface ValueTable {
  top: number;
  left: number;
  cells: string[][];
  chosen: string;
}

export interface Summary {
  title: string;
  low: string;
  high: string;
  bins: { count: number; label: string }[];
  /** `target` is set where there is something to jump to. */
  figures: { name: string; text: string; target: Target | undefined }[];
}

export interface TensorView {
  /** The choice that was asked for, brought within the tensor. */
  choice: Required<Choice>;
  type: string;
  shape: readonly number[];
  layout: Layout;
  /** Both are undefined for a tensor with no elements. */
  picture: Picture | undefined;
  table: ValueTable | undefined;
  /** Undefined where the name holds so much that it is read through only on request. `size` says how much. */
  summary: Summary | undefined;
  size: string;
}

export interface Calls {
  /** Without a file, opens the one that is served. */
  open(file?: File): Promise<FileView>;
  item(index: number): Promise<ItemView>;
  tensor(field: number, choice: Choice): Promise<TensorView>;
  /** Searches the tensors that were last shown. */
  find(target: Target, from: Choice, step: 1 | -1): Promise<Position | undefined>;
  /** Ends the calls of `tensor` and `find` that are under way. */
  cancel(): Promise<void>;
}

/** Why a call failed, or why the server could not open its file again. */
export interface Failure {
  code: string | undefined;
  message: string;
}

/** What the worker posts: the answer to a call, or the share of some long work that is done. */
export type Reply = { id: number; result: unknown } | { id: number; failure: Failure } | { progress: number };

/** What the server says of the thing that it serves. */
export interface Served {
  name: string;
  /** Its files go by their own names. Otherwise there is `file`, and beside it those that its format needs. */
  isVolume: boolean;
  encoding?: ReadEncoding;
  /** Goes up each time that the file is found to have changed. It is also the ETag of the file's bytes. */
  version: number;
}
