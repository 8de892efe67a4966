// Reads the declarations that ship. TypeScript 7 has no compiler API, but its output is regular: each statement starts
// in the first column.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const DECLARED = /^(?:export )?(?:declare )?(?:abstract )?(?:function|class|interface|type|const) (\w+)/;
const LINKED = /^(?:import|export) (?:type )?\{([^}]*)\}(?: from '([^']+)')?/;

function parse(file) {
  const text = readFileSync(file, 'utf8').replace(/^ *\/\*\*[\s\S]*?\*\/\n|^\/\/.*\n/gm, '');
  const [own, links] = [new Map(), new Map()];
  for (const statement of text.trim().split(/\n(?=[a-z])/)) {
    const [, names, from] = LINKED.exec(statement) ?? [];
    const name = DECLARED.exec(statement)?.[1];
    if (name) own.set(name, [...(own.get(name) ?? []), statement.replace(/^(export )?(declare )?/, '')]);
    if (!from) continue;
    const target = from.startsWith('.') && join(dirname(file), from.replace(/\.js$/, '.d.ts'));
    for (const [linked] of target ? names.matchAll(/\b(?!type\b)\w+/g) : []) links.set(linked, target);
  }
  return { own, links };
}

/** An entry's export names, and the text of every declaration that they lead to, without comments or file names. */
export function declarationsOf(entry) {
  const found = new Set();
  const visit = (file, name) => {
    const { own, links } = parse(file);
    if (links.has(name)) return visit(links.get(name), name);
    const text = own.get(name)?.join('\n');
    if (!text || found.has(text)) return;
    found.add(text);
    for (const word of new Set(text.match(/\w+/g))) if (own.has(word) || links.has(word)) visit(file, word);
  };
  const names = [...parse(entry).links.keys()].sort();
  for (const name of names) visit(entry, name);
  return { names, declarations: [...found].sort() };
}
