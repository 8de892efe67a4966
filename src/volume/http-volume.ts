import { encodeUtf8 } from '../bytes.js';
import { fail } from '../errors.js';
import { describeUrl, parseUrl, Remote, type RemoteOptions, urlInside } from '../io/remote.js';
import { remoteFile } from '../io/remote-file.js';
import { checkName, type Volume } from './volume.js';

export interface HttpVolumeOptions extends RemoteOptions {
  /** Sent with every request, such as Authorization. */
  headers?: Record<string, string>;
}

/** Moves a user name and password out of `url`, since fetch refuses them there. */
function fixedHeaders(url: URL, given: HttpVolumeOptions['headers']): Headers {
  try {
    const headers = new Headers(given);
    if (url.username || url.password) {
      const login = encodeUtf8(decodeURIComponent(`${url.username}:${url.password}`));
      headers.set('authorization', `Basic ${btoa(String.fromCharCode(...login))}`);
      url.username = '';
      url.password = '';
    }
    return headers;
  } catch {
    // The runtime's error would show the value.
    return fail('INVALID_ARGUMENT', "a header, or the URL's login, has a character that HTTP does not allow");
  }
}

/** A client for `url` and what lies beneath it. */
export function httpRemote(url: URL, options: HttpVolumeOptions): Remote {
  const fixed = Object.fromEntries(fixedHeaders(url, options.headers));
  return new Remote({ prepare: async ({ headers }) => ({ headers: { ...fixed, ...headers } }) }, options);
}

/** A read-only volume on any server of static files. A query in `url` is sent with every request. */
export function httpVolume(url: string | URL, options: HttpVolumeOptions = {}): Volume {
  const folder = parseUrl(url, 'the http or https URL of a folder');
  const remote = httpRemote(folder, options);
  const file = (name: string) => remoteFile(remote, urlInside(folder, checkName(name)));
  const refuse = async () => fail('UNSUPPORTED', `the HTTP volume ${describeUrl(folder)} is read-only`);
  return {
    read: async (name, range) => file(name).read(range),
    readInto: async (name, targets, range) => file(name).readInto(targets, range),
    write: refuse,
    delete: refuse,
  };
}
