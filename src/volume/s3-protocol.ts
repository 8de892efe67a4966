// Signature version 4, and S3's XML answers.
import { AwsV4Signer } from 'aws4fetch';
import { fail } from '../errors.js';
import type { Protocol, Reply } from '../io/remote.js';

export interface S3Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

/** S3's answers to a write are a few hundred bytes, though white space may come first to keep the line open. */
const LONGEST_ANSWER = 2 ** 16;
const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };

export async function readAnswer(reply: Reply): Promise<string> {
  const decoder = new TextDecoder();
  let text = '';
  while (text.length < LONGEST_ANSWER) {
    const piece = await reply.next();
    if (!piece) break;
    text += decoder.decode(piece, { stream: true });
  }
  return text;
}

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
  const digest = new Uint8Array(await crypto.subtle.digest('SHA-256', bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, '0')).join('');
}

export function s3Protocol({ accessKeyId, secretAccessKey, sessionToken }: S3Credentials, region: string): Protocol {
  for (const [name, value] of Object.entries({ accessKeyId, secretAccessKey, sessionToken: sessionToken || '-' })) {
    if (typeof value !== 'string' || !/^[!-~]+$/.test(value)) {
      fail('INVALID_ARGUMENT', `${name} must be given, as printable ASCII with no spaces or line breaks`);
    }
  }
  if (!globalThis.crypto?.subtle) fail('UNSUPPORTED', 'signing needs crypto.subtle, which only secure pages have');
  const signer = { accessKeyId, secretAccessKey, sessionToken, region, service: 's3', cache: new Map() };
  return {
    async prepare({ method, url, headers = {}, body }) {
      // Runtimes and proxies rewrite Accept-Encoding, so it stays outside the signature.
      const { 'accept-encoding': encoding, ...toSign } = headers;
      // With the body's hash in the signature, the server refuses an upload that was damaged on the way.
      if (body) toSign['x-amz-content-sha256'] = await sha256(body);
      const signed = await new AwsV4Signer({ ...signer, method, url: url.href, headers: toSign }).sign();
      if (encoding) signed.headers.set('accept-encoding', encoding);
      // Following a redirect would hand the session token to another host.
      return { headers: signed.headers, redirect: 'manual' };
    },
    errorName: async (reply) => errorCode(await readAnswer(reply)),
  };
}
