// What can go wrong with the file or its server, in plain words.
import type { Failure, Served } from './protocol.js';

export type Trouble = 'stopped' | 'changed';

/** Asks whether the file is still what was opened. `source` is a file that was opened in the page, or the served version. */
export async function troubleWith(source: File | number | undefined): Promise<Trouble | undefined> {
  if (typeof source === 'object') {
    // A browser refuses to read a File that has changed since it was picked.
    return source
      .slice(0, 1)
      .arrayBuffer()
      .then(
        () => undefined,
        () => 'changed',
      );
  }
  try {
    // Another server on the same port has another path, and answers with text that is no JSON.
    const { version }: Pick<Served, 'version'> = await (await fetch('version.json')).json();
    return source === undefined || version === source ? undefined : 'changed';
  } catch {
    return 'stopped';
  }
}

/** The sentence for a trouble, and the label of the button that mends it. */
export function noticeOf(trouble: Trouble, isServed: boolean): [text: string, cure?: string] {
  if (trouble === 'stopped') {
    return [
      'The server has stopped. Run “tensorwire view” again and open the address that it prints, or drop a file here.',
    ];
  }
  return [
    'The file has changed since it was opened, so what is shown is out of date.',
    isServed ? 'Reload' : 'Open it again',
  ];
}

/** The library's message, led by a plain one where that says more. */
export function failureText({ code, message }: Failure): string {
  return code === 'TRUNCATED' ? `The file is cut short: a copy or a write of it did not finish.\n${message}` : message;
}

/** Browsers let a page read only the files that it is given. */
export const folderText = (name: string): string =>
  `“${name}” is a folder, and this page opens only single files. Run “tensorwire view” on the folder instead.`;

/** A file that was opened in the page is gone after a reload. */
export const forgottenText = (name: string): string =>
  `A page cannot open “${name}” by itself after a reload. Open it again, and the view will be as it was.`;
