import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './tools.js';

const docs = readdirSync(join(ROOT, 'docs')).filter((name) => name.endsWith('.md'));

export const PAGES = ['README.md', ...docs.map((name) => `docs/${name}`)].map((path) => ({
  path,
  text: readFileSync(join(ROOT, path), 'utf8'),
}));

/** Every fenced block of the manual, named by its page and line. */
export const SAMPLES = PAGES.flatMap(({ path, text }) =>
  Array.from(text.matchAll(/^```(\w*)\n([\s\S]*?)^```/gm), ({ 1: language, 2: code, index }) => ({
    name: `${path.replace(/^docs\/|\.md$/g, '')}-${text.slice(0, index).split('\n').length}`,
    language,
    code,
  })),
);
