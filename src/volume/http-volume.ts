import { fail } from '../errors.js';
import { HTTP_OPTIONS, httpRemote } from '../io/http.js';
import { describeUrl, parseUrl, type RemoteOptions, urlInside } from '../io/remote.js';
import { remoteFile } from '../io/remote-file.js';
import { warnUnknownOptions } from '../options.js';
import { type Volume, volumeOn } from './volume.js';

export interface HttpVolumeOptions extends RemoteOptions {
  /** Sent with every request to the URL's origin, such as Authorization. */
  headers?: Record<string, string>;
}

/**
 * A read-only volume on any server of static files. A query in `url` is sent with every request.
 * @example
 * const weights = await readObject(httpVolume('https://example.com/runs/7/weights/'));
 */
export function httpVolume(url: string | URL, options: HttpVolumeOptions = {}): Volume {
  const folder = parseUrl(url, 'the http or https URL of a folder');
  const remote = httpRemote(folder, warnUnknownOptions('httpVolume', options, HTTP_OPTIONS));
  const refuse = async () => fail('UNSUPPORTED', `the HTTP volume ${describeUrl(folder)} is read-only`);
  return volumeOn({ file: (name) => remoteFile(remote, urlInside(folder, name)), write: refuse, delete: refuse });
}
