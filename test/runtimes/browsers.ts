// Opens a page in Firefox or WebKit until the current test ends. Nothing drives them, so the page must report by itself.
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect } from 'vitest';
import { startGroup } from '../support/process-group.ts';
import { tempFolder } from '../support/temp.ts';

/** Without these Firefox calls its maker's servers. With DNS off, it cannot find any that this list misses. */
const FIREFOX_OFFLINE = {
  'app.normandy.enabled': false,
  'app.update.enabled': false,
  'browser.newtabpage.enabled': false,
  'browser.region.network.url': '',
  'browser.safebrowsing.malware.enabled': false,
  'browser.safebrowsing.phishing.enabled': false,
  'browser.startup.homepage_override.mstone': 'ignore',
  'datareporting.healthreport.uploadEnabled': false,
  'datareporting.policy.dataSubmissionEnabled': false,
  'datareporting.usage.uploadEnabled': false,
  'dom.push.connection.enabled': false,
  'extensions.systemAddon.update.enabled': false,
  'extensions.update.enabled': false,
  'media.gmp-manager.updateEnabled': false,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'network.dns.disabled': true,
  'network.trr.mode': 5,
  'toolkit.telemetry.enabled': false,
  'toolkit.telemetry.unified': false,
};

function find(name, folders) {
  const path = folders.map((folder) => join(folder, name)).find(existsSync);
  if (!path) throw new Error(`THIS SUITE CANNOT RUN: ${name} is missing. Run .ci/install-tools.`);
  return path;
}

const onPath = (name) => find(name, process.env.PATH.split(delimiter));

export function openInFirefox(url) {
  const profile = tempFolder();
  const lines = Object.entries(FIREFOX_OFFLINE).map(
    ([name, value]) => `user_pref("${name}", ${JSON.stringify(value)});`,
  );
  writeFileSync(join(profile, 'user.js'), lines.join('\n'));
  const env = { PATH: process.env.PATH, HOME: profile, MOZ_CRASHREPORTER_DISABLE: '1' };
  return startGroup([onPath('firefox-esr'), '--headless', '--no-remote', '--profile', profile, url], { env });
}

/** WebKitGTK's sample browser has no headless mode, so it gets a display of its own. It calls nobody by itself. */
export async function openInWebKit(url, { isolated }) {
  const libraries = readdirSync('/usr/lib').map((folder) => join('/usr/lib', folder, 'webkit2gtk-4.1'));
  const program = find('MiniBrowser', libraries);
  const home = tempFolder();
  const display = startGroup([onPath('Xvfb'), '-displayfd', '1', '-nolisten', 'tcp', '-nolisten', 'unix']);
  const number = () => /^(\d+)$/m.exec(display.output())?.[1];
  await Promise.race([display.failed, expect.poll(number, { timeout: 60_000 }).toBeDefined()]);
  const env = { PATH: process.env.PATH, HOME: home, DISPLAY: `:${number()}`, WEBKIT_DISABLE_COMPOSITING_MODE: '1' };
  // Safari gives an isolated page SharedArrayBuffer by itself. This port has to be told.
  return startGroup([program, url], { env: { ...env, ...(isolated && { JSC_useSharedArrayBuffer: '1' }) } });
}
