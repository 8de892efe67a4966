import { describeValue, fail, wholeNumber } from '../errors.js';
import { parseUrl, Remote, type RemoteOptions, urlInside } from '../io/remote.js';
import { remoteFile } from '../io/remote-file.js';
import { totalLength } from '../io/source.js';
import { Slots } from '../io/tasks.js';
import { readAnswer, type S3Credentials, s3Protocol } from './s3-protocol.js';
import { uploadObject } from './s3-upload.js';
import { checkName, checkPart, type Volume } from './volume.js';

export interface S3VolumeOptions extends S3Credentials, RemoteOptions {
  bucket: string;
  /** The object's folder in the bucket, such as `runs/7/weights`. */
  prefix?: string;
  /** The default is `us-east-1`. */
  region?: string;
  /** The URL of an S3-compatible service, without the bucket. The default is Amazon's for the region. */
  endpoint?: string | URL;
  /** A larger file goes up in parts of this size. The default is 16 MiB, and S3 takes 5 MiB to 5 GiB. */
  partBytes?: number;
}

const MIB = 2 ** 20;
const LARGEST_PART = 5 * 2 ** 30;
/** Signing and fetch each copy a body, so large files go up a few at a time whatever the concurrency. */
const LARGE_UPLOADS = 4;

function checkWord(option: string, value: unknown, pattern: RegExp): string {
  if (typeof value === 'string' && pattern.test(value)) return value;
  return fail('INVALID_ARGUMENT', `${option} must be a valid S3 ${option} name; got ${describeValue(value)}`);
}

function bucketUrl({ endpoint, bucket }: S3VolumeOptions, region: string): URL {
  checkWord('bucket', bucket, /^\w[\w.-]*$/);
  if (endpoint === undefined) {
    const host = `s3.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`;
    // Amazon's certificates cover a bucket in the host name only if it is one plain label.
    return new URL(/^[a-z\d-]+$/.test(bucket) ? `https://${bucket}.${host}` : `https://${host}/${bucket}`);
  }
  const url = parseUrl(endpoint, 'an http or https URL as the endpoint');
  if (url.username || url.password || url.search) fail('INVALID_ARGUMENT', 'the endpoint must have no login or query');
  return urlInside(url, bucket);
}

function prefixFolders(prefix: unknown): string[] {
  if (typeof prefix === 'string' && prefix.isWellFormed()) {
    const folders = prefix.split('/').filter(Boolean);
    if (!folders.includes('.') && !folders.includes('..')) return folders;
  }
  return fail('INVALID_ARGUMENT', `prefix must be a path with no "." or ".." in it; got ${describeValue(prefix)}`);
}

/** A volume in an S3-compatible bucket. It uses the credentials that it is given, and looks for no others. */
export function s3Volume(options: S3VolumeOptions): Volume {
  if (typeof options !== 'object' || options === null) {
    fail('INVALID_ARGUMENT', 's3Volume takes { bucket, accessKeyId, secretAccessKey } and further options');
  }
  const region = checkWord('region', options.region ?? 'us-east-1', /^[\w-]+$/);
  const folder = prefixFolders(options.prefix ?? '').reduce(urlInside, bucketUrl(options, region));
  const partBytes = wholeNumber('partBytes', options.partBytes ?? 16 * MIB, 5 * MIB);
  if (partBytes > LARGEST_PART) fail('INVALID_ARGUMENT', `partBytes must be at most ${LARGEST_PART}; got ${partBytes}`);
  const remote = new Remote(s3Protocol(options, region), options);
  const largeUploads = new Slots(LARGE_UPLOADS);
  const urlOf = (name: string) => urlInside(folder, checkName(name));
  return {
    read: async (name, range) => remoteFile(remote, urlOf(name)).read(range),
    readInto: async (name, targets, range) => remoteFile(remote, urlOf(name)).readInto(targets, range),
    async write(name, parts, { overwrite = false, signal } = {}) {
      const upload = () => uploadObject({ remote, url: urlOf(name), overwrite, signal }, parts, partBytes);
      // A stream never waits its turn: another write might be what feeds it.
      await (Array.isArray(parts) && totalLength(parts.map(checkPart)) > MIB
        ? largeUploads.run(upload, signal)
        : upload());
    },
    async delete(name, { signal } = {}) {
      await remote.send({ method: 'DELETE', url: urlOf(name), signal }, readAnswer, [404]);
    },
  };
}
