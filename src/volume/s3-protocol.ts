// Signature version 4, and S3's XML answers.

import { AwsV4Signer } from 'aws4fetch';
import { fail } from '../errors.js';
import { type Protocol, type Refusal, type Reply, readAnswer } from '../io/remote.js';
import { hexStart } from '../known-formats.js';

export interface S3Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

/** Gives credentials for one try of one request. `forceRefresh` says that the last ones had expired. */
export type S3CredentialProvider = (options: { forceRefresh: boolean }) => S3Credentials | Promise<S3Credentials>;

const PASSING_ERRORS = ['RequestTimeout', 'ConditionalRequestConflict', 'OperationAborted'];
const EXPIRY_ERRORS = ['ExpiredToken', 'TokenRefreshRequired'];
const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };

/** The text of the first element of that name. */
export function xmlText(xml: string, element: string): string | undefined {
  const text = new RegExp(`<${element}>([^<]*)</${element}>`).exec(xml)?.[1];
  return text?.replace(/&(amp|lt|gt|quot|apos);/g, (_, name: string) => ENTITIES[name]);
}

/** Only the code of an error is shown: the rest may repeat the key and the session token. */
export function errorCode(xml: string): string | undefined {
  return xmlText(xml, 'Code')?.match(/^[A-Za-z][A-Za-z\d.]{0,63}$/)?.[0];
}

async function sha256(bytes: Uint8Array<ArrayBuffer>): Promise<string> {
  return hexStart(new Uint8Array(await crypto.subtle.digest('SHA-256', bytes)), 32, '');
}

function checkCredentials(given: S3Credentials): S3Credentials {
  const { accessKeyId, secretAccessKey, sessionToken } = Object(given) as S3Credentials;
  for (const [name, value] of Object.entries({ accessKeyId, secretAccessKey, sessionToken: sessionToken || '-' })) {
    if (typeof value !== 'string' || !/^[!-~]+$/.test(value)) {
      fail('INVALID_ARGUMENT', `${name} must be given, as printable ASCII with no spaces or line breaks`);
    }
  }
  return { accessKeyId, secretAccessKey, sessionToken };
}

async function explain(reply: Reply, region: string, canRenew: boolean): Promise<Refusal> {
  const answer = await readAnswer(reply);
  const name = errorCode(answer) ?? '';
  if (EXPIRY_ERRORS.includes(name)) {
    return canRenew ? { name, isExpired: true } : { name, advice: 'pass credentials, a function that renews them' };
  }
  const home = reply.headers.get('x-amz-bucket-region') ?? xmlText(answer, 'Region') ?? '';
  const isElsewhere = home !== region && /^[a-z]{2,8}(-[a-z]{1,16}){1,3}-\d{1,2}$/.test(home);
  const advice = isElsewhere ? `the bucket is in ${home}, so pass that as region` : undefined;
  return { name, advice, isPassing: PASSING_ERRORS.includes(name) };
}

/** Signs each try, with fixed credentials or with what a function gives for it. */
export function s3Protocol(credentials: S3Credentials | S3CredentialProvider, region: string): Protocol {
  const provide = typeof credentials === 'function' ? credentials : undefined;
  const fixed = provide ? undefined : checkCredentials(credentials as S3Credentials);
  if (!globalThis.crypto?.subtle) fail('UNSUPPORTED', 'signing needs crypto.subtle, which only secure pages have');
  const scope = { region, service: 's3', cache: new Map() };
  return {
    async prepare({ method, url, headers = {}, body }, forceRefresh) {
      const signer = { ...scope, ...(fixed ?? checkCredentials((await provide?.({ forceRefresh })) as S3Credentials)) };
      // Runtimes and proxies rewrite Accept-Encoding, so it stays outside the signature.
      const { 'accept-encoding': encoding, ...toSign } = headers;
      // With the body's hash in the signature, the server refuses an upload that was damaged on the way.
      if (body) toSign['x-amz-content-sha256'] = await sha256(body);
      const signed = await new AwsV4Signer({ ...signer, method, url: url.href, headers: toSign }).sign();
      if (encoding) signed.headers.set('accept-encoding', encoding);
      // Following a redirect would hand the session token to another host.
      return { headers: signed.headers, redirect: 'manual' };
    },
    explain: (reply) => explain(reply, region, !fixed),
  };
}
