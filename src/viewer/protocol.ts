// What the page asks of its worker. All text is ready to show, and all of it is shown as text.
import type { ReadEncoding } from '../dataset/values.js';

export interface FileView {
  name: string;
  summary: string;
  /** "batch" or "record", where the file holds a run of them. */
  unit: string | undefined;
  count: number;
}

export interface FieldView {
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
  asImage?: boolean;
  /** An index for each axis before those of the picture. */
  indices?: number[];
  /** The top left of the table of values. */
  row?: number;
  column?: number;
}

export interface TensorPicture {
  choice: Required<Choice>;
  type: string;
  canBeImage: boolean;
  /** The lengths of the axes before those of the picture. */
  leading: number[];
  rowCount: number;
  columnCount: number;
  /** Undefined for a tensor with no elements. */
  picture: (Pixels & { top: number; left: number }) | undefined;
  /** The colours of a heat map, from `low` to `high`. */
  legend: { low: string; high: string; colours: string[]; hasNaN: boolean } | undefined;
  histogram: { title: string; low: string; high: string; bins: { count: number; label: string }[] };
  stats: [string, string][];
  values: string[][];
}

export interface Calls {
  /** Without a file, opens the one that is served. */
  open(file?: File): Promise<FileView>;
  item(index: number): Promise<ItemView>;
  tensor(field: number, choice: Choice): Promise<TensorPicture>;
}

/** What the server says of the thing that it serves. */
export interface Served {
  name: string;
  /** Its files go by their own names. Otherwise there is `file`, and beside it those that its format needs. */
  isVolume: boolean;
  encoding?: ReadEncoding;
}
