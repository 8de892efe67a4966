import { describe, expect, test } from 'vitest';
import { openInFirefox, openInWebKit } from './browsers.ts';
import { copySuite, useSuite } from './harness.ts';
import { serveSite, unbundled } from './site.ts';

const { origins, expected } = useSuite();

describe.each([
  ['Firefox', openInFirefox],
  ['WebKit', openInWebKit],
])('%s', (_, open) => {
  test.each([true, false])(
    'a page and a worker pass the shared suite with the same bytes, isolated: %s',
    async (isolated) => {
      const { folder, path } = unbundled(copySuite());
      const { url, report } = await serveSite(folder, { path, isolated, connect: Object.values(origins) });
      const browser = await open(`${url}?${new URLSearchParams({ origins: JSON.stringify(origins) })}`, { isolated });
      const passed = { results: expected(), isolated, violations: [], refuses: ['strings'] };
      expect(await Promise.race([report, browser.failed])).toEqual({ page: passed, worker: passed, errors: [] });
    },
  );
});
