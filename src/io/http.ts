// A client for plain HTTP servers, with the caller's headers.
import { encodeUtf8 } from '../bytes.js';
import { fail } from '../errors.js';
import { Remote, type RemoteOptions } from './remote.js';

export interface HttpOptions extends RemoteOptions {
  /** Sent with every request, such as Authorization. */
  headers?: Record<string, string>;
}

export const HTTP_OPTIONS = ['headers', 'retries', 'retryDelayMs', 'timeoutMs', 'concurrency', 'fetch'] as const;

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

/** A client for `url` and what lies beneath it. */
export function httpRemote(url: URL, options: HttpOptions): Remote {
  const fixed = Object.fromEntries(fixedHeaders(url, options.headers));
  return new Remote({ prepare: async ({ headers }) => ({ headers: { ...fixed, ...headers } }) }, options);
}
