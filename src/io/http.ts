// A client for plain HTTP servers, with the caller's headers.
import { encodeUtf8 } from '../bytes.js';
import { fail } from '../errors.js';
import { type Protocol, REMOTE_OPTIONS, Remote, type RemoteOptions } from './remote.js';

export interface HttpOptions extends RemoteOptions {
  /** Sent with every request to the URL's origin, such as Authorization. */
  headers?: Record<string, string>;
}

/** The names in HttpOptions. */
export const HTTP_OPTIONS = ['headers', ...REMOTE_OPTIONS] as const;

/** Moves a user name and password out of `url`, since fetch refuses them there. */
function fixedHeaders(url: URL, given: HttpOptions['headers']): Headers {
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

/** A client for `url` and what lies beneath it. The headers are not sent to another origin that it redirects to. */
export function httpRemote(url: URL, options: HttpOptions): Remote {
  const fixed = Object.fromEntries(fixedHeaders(url, options.headers));
  const prepare: Protocol['prepare'] = async (request) => ({
    headers: { ...(request.url.origin === url.origin && fixed), ...request.headers },
  });
  return new Remote({ prepare, preparesRedirects: Object.keys(fixed).length > 0 }, options);
}
