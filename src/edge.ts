/** Whether this is Cloudflare's or Vercel's edge runtime, where all requests share one isolate of about 128 MB. */
export const isEdge = (): boolean => 'WebSocketPair' in globalThis || 'EdgeRuntime' in globalThis;
