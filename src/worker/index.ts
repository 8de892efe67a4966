export { type Channel, type ChannelOptions, openChannel } from './channel.js';
export { type Client, type ConnectOptions, connect, type RequestOptions } from './client.js';
export type { ReplyBatch } from './pending-requests.js';
export type { ChannelPort } from './port.js';
export {
  type Reply,
  type ReplyOptions,
  type RequestContext,
  type RequestHandler,
  type ServeOptions,
  type Server,
  serve,
} from './server.js';
