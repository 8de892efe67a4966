import { once } from 'node:events';
import { withInputs } from '../files/open.js';
import { printable } from '../files/text.js';
import { type Io, write } from './io.js';
import { type ReadFlags, withSources } from './sources.js';
import { serveViewer } from './view-server.js';
import { viewedFile } from './viewed-file.js';

/** The `view` command. It serves until it is interrupted. */
export function view(file: string, { port = 0, ...flags }: ReadFlags & { port?: number }, io: Io): Promise<void> {
  return withSources([file], flags, io, ([source], options) =>
    withInputs({ ...options, onProgress: undefined }, async (open) => {
      const viewed = await viewedFile(() => open(source, { onePass: false }), source instanceof URL);
      const server = await serveViewer(viewed, port);
      try {
        await write(io.stdout, `${server.url}\n`);
        await write(
          io.stderr,
          `Open that address to see ${printable(viewed.opened.input.place.name)}. Ctrl-C stops the server.\n`,
        );
        if (!io.signal.aborted) await once(io.signal, 'abort');
      } finally {
        await server.close();
      }
    }),
  );
}
