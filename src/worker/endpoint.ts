import { alignUp } from '../bytes.js';
import { checkSignal, fail, TensorwireError, wholeNumber } from '../errors.js';
import { Connection, type ConnectionEvents } from './connection.js';
import { reportCrash } from './crash.js';
import { Inbox } from './inbox.js';
import type { PortMessage, Role } from './messages.js';
import { Outbox } from './outbox.js';
import type { ChannelPort } from './port.js';
import { errorText, packError, unpackError } from './posted-error.js';
import { addMemoryPressure } from './rings.js';

const MIB = 2 ** 20;
/** Addresses in the rings are signed 32-bit numbers. */
const MAX_SHARED_BYTES = 2040 * MIB;

/** Checks the options that every kind of end takes, and gives the size of its shared memory. */
export function checkEndOptions(options: { sharedBytes?: number; signal?: AbortSignal }): number {
  const { sharedBytes = 128 * MIB, signal } = options;
  if (wholeNumber('sharedBytes', sharedBytes) > MAX_SHARED_BYTES) {
    fail('INVALID_ARGUMENT', `sharedBytes must be at most ${MAX_SHARED_BYTES}; got ${sharedBytes}`);
  }
  checkSignal(signal)?.throwIfAborted();
  return alignUp(sharedBytes, 64);
}

/** Runs a function in a task of its own. It uses no timer, which a hidden page may delay by a second. */
export function nextTask(run: () => void): void {
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => {
    port1.close();
    run();
  };
  port2.postMessage(undefined);
}

/** How a conversation ended. */
export interface Ending {
  /** What any further use throws. */
  error: unknown;
  /** It was closed, and not aborted or lost. */
  isClean: boolean;
  /** The other end ended it, so batches may still wait in the inbox. */
  isRemote: boolean;
  /** How many batches the other end says that it sent. */
  peerSent?: number;
}

/** The error of an ending, for a caller who is about to be given it. */
export function reportedError({ error, isRemote }: Ending): unknown {
  if (isRemote) reportCrash((error as Error).cause);
  return error;
}

export interface EndpointEvents {
  /** Called for each message, after the inbox and the outbox have had it. */
  message(message: PortMessage): void;
  ended(ending: Ending): void;
  paired?(): void;
}

/** One end of a conversation: a connection, with batches going out and coming in. */
export class Endpoint {
  readonly connection: Connection;
  readonly outbox: Outbox;
  readonly inbox: Inbox;
  ending: Ending | undefined;
  readonly #events: EndpointEvents;

  constructor(port: ChannelPort, role: Role, sharedBytes: number, events: EndpointEvents, isStandby = false) {
    this.#events = events;
    const connectionEvents: ConnectionEvents = {
      paired: () => events.paired?.(),
      message: (message) => this.#receive(message),
      gone: (why, cause) => {
        const error = new TensorwireError('CLOSED', `the other end of the channel is gone: ${why}`, { cause });
        this.#end({ error, isClean: false, isRemote: true });
      },
    };
    this.connection = new Connection(port, role, connectionEvents, isStandby);
    this.outbox = new Outbox(this.connection, sharedBytes);
    this.inbox = new Inbox();
  }

  close(): void {
    this.#end({ error: new TensorwireError('CLOSED', 'the channel is closed'), isClean: true, isRemote: false });
  }

  abort(reason: unknown): void {
    this.#end({ error: reason, isClean: false, isRemote: false });
  }

  #end(ending: Ending): void {
    if (this.ending) return;
    this.ending = ending;
    const reason = ending.isClean ? undefined : packError(ending.error);
    this.connection.close({ kind: 'close', sent: this.outbox.sent, reason });
    for (const words of [this.outbox.sharedWords, this.inbox.sharedWords]) if (words) addMemoryPressure(words);
    this.#events.ended(ending);
  }

  #receive(message: PortMessage): void {
    if (message.kind === 'noMemory') this.outbox.stopSharing();
    else if (message.kind === 'close') {
      const cause = message.reason && unpackError(message.reason);
      const error = message.reason
        ? new TensorwireError('CLOSED', `the other end aborted the channel: ${errorText(cause)}`, { cause })
        : new TensorwireError('CLOSED', 'the other end closed the channel');
      this.#end({ error, isClean: !message.reason, isRemote: true, peerSent: message.sent });
    } else this.inbox.receive(message);
    this.#events.message(message);
  }
}
