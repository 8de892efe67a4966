export { type Channel, type ChannelOptions, openChannel } from './channel.js';
export type { ChannelPort } from './port.js';
