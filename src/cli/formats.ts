/** What `convert` writes, each with the extensions that choose it. */
export const FORMATS = {
  native: ['.arrows', '.arrow'],
  ray: [],
  columns: ['.feather'],
  safetensors: ['.safetensors'],
  npy: ['.npy'],
  npz: ['.npz'],
  envelope: ['.dat'],
  pyarrow: ['.pyarrow'],
  pickle: ['.pkl', '.pickle'],
  volume: [],
  lmdb: ['.lmdb', '.mdb'],
} satisfies Record<string, string[]>;

export type Format = keyof typeof FORMATS;

export function formatByExtension(path: string): Format | undefined {
  const name = path.toLowerCase().replace(/[/\\]$/, '');
  const formats = Object.keys(FORMATS) as Format[];
  return formats.find((format) => FORMATS[format].some((extension) => name.endsWith(extension)));
}

/** Widest first. */
export const FLOAT_DTYPES = ['float64', 'float32', 'float16', 'bfloat16', 'float8_e4m3fn', 'float8_e5m2'] as const;
export type FloatDType = (typeof FLOAT_DTYPES)[number];
