import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { ROOT } from './tools.js';

const page = (path) => ({ path, name: basename(path, '.md'), text: readFileSync(join(ROOT, path), 'utf8') });
const pagesIn = (folder) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith('.md'))
    .map((name) => page(`${folder}/${name}`));

export const GUIDES = pagesIn('docs/guides');
const OTHER_PAGES = [page('README.md'), page('CONTRIBUTING.md'), ...pagesIn('docs')];
export const PAGES = [...OTHER_PAGES, ...GUIDES];

/** Every fenced block of a page, named by the page and its line. */
export const samplesOf = ({ name, text }) =>
  Array.from(text.matchAll(/^```(\w*)\n([\s\S]*?)^```/gm), ({ 1: language, 2: code, index }) => ({
    name: `${name}-${text.slice(0, index).split('\n').length}`,
    language,
    code,
  }));

/** The samples outside the guides. test/runtimes/guides.test.ts runs the guides. */
export const SAMPLES = OTHER_PAGES.flatMap(samplesOf);
