import { once } from 'node:events';
import { type Io, write } from './io.js';
import { Sources } from './sources.js';
import { printable } from './text.js';
import { serveViewer } from './view-server.js';

export async function view(file: string, { port = 0 }: { port?: number }, io: Io): Promise<void> {
  const sources = new Sources(io, () => {});
  try {
    const source = await sources.open(file, { onePass: false });
    const server = await serveViewer(source, port);
    try {
      await write(io.stdout, `${server.url}\n`);
      await write(io.stderr, `Open that address to see ${printable(source.name)}. Ctrl-C stops the server.\n`);
      if (!io.signal.aborted) await once(io.signal, 'abort');
    } finally {
      await server.close();
    }
  } finally {
    await sources.close();
  }
}
