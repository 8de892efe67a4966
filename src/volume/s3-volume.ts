import { describeValue, fail, oneOf, quote, wholeNumber } from '../errors.js';
import { parseUrl, REMOTE_OPTIONS, Remote, type RemoteOptions, readAnswer, urlInside } from '../io/remote.js';
import { remoteFile } from '../io/remote-file.js';
import { totalLength } from '../io/source.js';
import { storeSlots } from '../io/tasks.js';
import { warnOnce, warnUnknownOptions } from '../options.js';
import { type S3CredentialProvider, type S3Credentials, s3Protocol } from './s3-protocol.js';
import { copyObject, uploadObject } from './s3-upload.js';
import { checkPart, prefixFolders, type Volume, volumeOn } from './volume.js';

export interface S3VolumeOptions extends S3Credentials, RemoteOptions {
  bucket: string;
  /** The object's folder in the bucket, such as `runs/7/weights`. */
  prefix?: string;
  /** The default is `us-east-1`. */
  region?: string;
  /** The URL of an S3-compatible service, without the bucket. The default is Amazon's for the region. */
  endpoint?: string | URL;
  /** Whether the bucket goes in the `path`, or in the host name (`virtual`). With an endpoint, `auto` means the path. */
  addressingStyle?: 'auto' | 'path' | 'virtual';
  /** A larger file goes up in parts of this size. The default is 16 MiB, and S3 takes 5 MiB to 5 GiB. */
  partBytes?: number;
}

/** The options with a function in place of fixed credentials. */
export interface S3RenewingOptions extends Omit<S3VolumeOptions, keyof S3Credentials> {
  /** Called for each try of each request, so it should cache. After ExpiredToken the request is tried once more. */
  credentials: S3CredentialProvider;
}

type AnyOptions = S3VolumeOptions & S3RenewingOptions;

const KEY_OPTIONS = ['accessKeyId', 'secretAccessKey', 'sessionToken'] as const;
const PLACE_OPTIONS = ['bucket', 'prefix', 'region', 'endpoint', 'addressingStyle'] as const;
const HINTS = { forcePathStyle: "use addressingStyle: 'path' or 'virtual'" };
/** Amazon's S3 and Cloudflare's R2. */
const HONOURS_CONDITIONS = /\.(amazonaws\.com(\.cn)?|r2\.cloudflarestorage\.com)$/;
const MIB = 2 ** 20;
const LARGEST_PART = 5 * 2 ** 30;
/** Signing and fetch each copy a body, so large files go up a few at a time whatever the concurrency. */
const LARGE_UPLOADS = 4;

function checkWord(option: string, value: unknown, pattern: RegExp): string {
  if (typeof value === 'string' && pattern.test(value)) return value;
  return fail('INVALID_ARGUMENT', `${option} must be a valid S3 ${option} name; got ${describeValue(value)}`);
}

function serviceUrl(endpoint: S3VolumeOptions['endpoint'], region: string): URL {
  if (endpoint === undefined)
    return new URL(`https://s3.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`);
  const url = parseUrl(endpoint, 'an http or https URL as the endpoint');
  if (url.username || url.password || url.search) fail('INVALID_ARGUMENT', 'the endpoint must have no login or query');
  return url;
}

function bucketUrl({ endpoint, bucket, addressingStyle }: S3VolumeOptions, region: string): URL {
  checkWord('bucket', bucket, /^\w[\w.-]*$/);
  const style = oneOf('addressingStyle', addressingStyle, ['auto', 'path', 'virtual']);
  const url = serviceUrl(endpoint, region);
  // Amazon's certificates cover a bucket in the host name only if it is one plain label.
  const isInHost = style === 'auto' ? endpoint === undefined && /^[a-z\d-]+$/.test(bucket) : style === 'virtual';
  if (!isInHost) return urlInside(url, bucket);
  const hostname = `${bucket}.${url.hostname}`;
  url.hostname = hostname;
  if (url.hostname === hostname) return url;
  return fail('INVALID_ARGUMENT', `${quote(hostname)} is not a host name; use addressingStyle: 'path'`);
}

function credentialsOf(options: AnyOptions): S3Credentials | S3CredentialProvider {
  const { credentials, accessKeyId } = options;
  if (credentials == null || accessKeyId === undefined) return credentials ?? options;
  warnOnce('s3Volume credentials', () => 's3Volume ignores credentials, since accessKeyId is given too');
  return options;
}

/**
 * A volume in an S3-compatible bucket. It uses the credentials that it is given, and looks for no others.
 * @example
 * const volume = s3Volume({ region: 'eu-west-1', bucket: 'models', prefix: 'run-7', accessKeyId, secretAccessKey });
 */
export function s3Volume(options: S3VolumeOptions | S3RenewingOptions): Volume;
export function s3Volume(options: S3VolumeOptions): Volume;
export function s3Volume(given: S3VolumeOptions | S3RenewingOptions): Volume {
  if (typeof given !== 'object' || given === null) {
    fail('INVALID_ARGUMENT', 's3Volume takes { bucket, accessKeyId, secretAccessKey } and further options');
  }
  const options = given as AnyOptions;
  const known = [...KEY_OPTIONS, ...PLACE_OPTIONS, ...REMOTE_OPTIONS, 'credentials', 'partBytes'] as const;
  warnUnknownOptions('s3Volume', options, known, HINTS);
  const region = checkWord('region', options.region ?? 'us-east-1', /^[\w-]+$/);
  const folders = prefixFolders(options.prefix ?? '');
  const folder = folders.reduce(urlInside, bucketUrl(options, region));
  const partBytes = options.partBytes == null ? undefined : wholeNumber('partBytes', options.partBytes, 5 * MIB);
  if ((partBytes ?? 0) > LARGEST_PART)
    fail('INVALID_ARGUMENT', `partBytes must be at most ${LARGEST_PART}; got ${partBytes}`);
  const remote = new Remote(s3Protocol(credentialsOf(options), region), options);
  const honoursConditions = HONOURS_CONDITIONS.test(folder.hostname);
  const inTurn = storeSlots(LARGE_UPLOADS);
  const urlOf = (name: string) => urlInside(folder, name);
  const keyOf = (name: string) => ['', options.bucket, ...folders, name].map(encodeURIComponent).join('/');
  return volumeOn({
    file: (name) => remoteFile(remote, urlOf(name)),
    write(name, parts, { overwrite, signal }) {
      const upload = () =>
        uploadObject({ remote, url: urlOf(name), overwrite, honoursConditions, signal }, parts, partBytes);
      // A stream never waits its turn: another write might be what feeds it.
      const isLarge = Array.isArray(parts) && totalLength(parts.map(checkPart)) > MIB;
      return isLarge ? inTurn(upload, signal) : upload();
    },
    delete: (name, signal) => remote.send({ method: 'DELETE', url: urlOf(name), signal }, readAnswer, [404]),
    copy: (from, to, signal) => copyObject(remote, keyOf(from), urlOf(to), signal),
  });
}
