import { holdLock, lockOrigin, watchLock } from './life-lock.js';
import { type Attachment, attach, type ChannelPort } from './port.js';

/** How an end left: after how many batches, and whether it had meant to. */
export interface Goodbye {
  sent: number;
  clean: boolean;
}

/** What the two ends tell each other once they have met. */
export type Note =
  | { kind: 'memory'; buffer: ArrayBufferLike }
  | { kind: 'gotMemory' | 'noMemory' }
  | { kind: 'copy'; sequence: number; buffer: ArrayBuffer }
  | { kind: 'published' }
  | { kind: 'taken'; count: number }
  | { kind: 'close'; goodbye: Goodbye; offerOpen: boolean };

type Greeting = { kind: 'hello' } | { kind: 'seen'; to: string; missed: boolean } | { kind: 'lock'; origin: string };

/** `tensorwire` is the sender's id. Other messages on the port are left to the caller's own listeners. */
type Message = (Note | Greeting) & { tensorwire: string };

export interface LinkEvents {
  note(note: Note): void;
  gone(why: string, cause?: unknown): void;
}

/**
 * Delivers notes to the other end, whichever opens first. A worker drops what arrives before it listens, so notes are
 * kept until the peer says whether it saw our hello, and are posted again if it did not.
 */
export class Link {
  readonly #id = Math.random().toString(36).slice(2);
  readonly #port: ChannelPort;
  readonly #events: LinkEvents;
  readonly #attachment: Attachment;
  readonly #stopped = new AbortController();
  #peer: string | undefined;
  /** The peer's hello was lost, and what it posts before it starts over is of no use. */
  #awaitingReplay = false;
  #unconfirmed: (Note | Greeting)[] | undefined = [];
  /** Our shared memory is posted, and the peer has not said whether it arrived. */
  #offerOpen = false;
  #hasPeerMemory = false;
  /** Set once this end is closing. */
  #goodbye: Goodbye | undefined;

  constructor(port: ChannelPort, events: LinkEvents) {
    this.#port = port;
    this.#events = events;
    this.#attachment = attach(port, {
      message: (data) => this.#receive(data as Message),
      undelivered: () => this.post({ kind: 'noMemory' }),
      gone: (why, cause) => this.#lose(why, cause),
    });
    this.post({ kind: 'hello' });
    const origin = lockOrigin();
    if (origin) holdLock(this.#id, this.#stopped.signal, () => this.post({ kind: 'lock', origin }));
  }

  /** Throws if the runtime refuses the note. The buffer of a copy is given away. */
  post(note: Note | Greeting): void {
    this.#send(note, note.kind === 'copy' && !this.#unconfirmed ? [note.buffer] : []);
    this.#unconfirmed?.push(note);
    if (note.kind === 'memory') this.#offerOpen = true;
  }

  /** Says goodbye, and stops listening once that and every batch are sure to arrive. */
  close(goodbye: Goodbye): void {
    this.#goodbye = goodbye;
    this.post({ kind: 'close', goodbye, offerOpen: this.#offerOpen });
    if (this.#unconfirmed || this.#offerOpen) this.#attachment.linger();
    else this.stop();
  }

  stop(): void {
    this.#attachment.detach();
    this.#stopped.abort();
  }

  #send(note: Note | Greeting, transfer: ArrayBuffer[] = []): void {
    const message = { ...note, tensorwire: this.#id } as never;
    try {
      this.#port.postMessage(message, transfer as never);
    } catch (error) {
      if (transfer.length === 0) throw error;
      // workerd's ports clone, but do not transfer.
      this.#port.postMessage(message, [] as never);
    }
  }

  #lose(why: string, cause?: unknown): void {
    if (this.#stopped.signal.aborted) return;
    this.stop();
    this.#events.gone(why, cause);
  }

  #receive(message: Message): void {
    const from = message?.tensorwire;
    if (typeof from !== 'string') return;
    if (message.kind === 'hello') this.#greeted(from);
    else if (message.kind === 'seen') {
      if (message.to === this.#id) this.#confirmed(from, message.missed);
    } else if (from !== this.#peer || this.#awaitingReplay) return;
    else if (message.kind !== 'lock') this.#pass(message);
    else if (message.origin === lockOrigin()) watchLock(from, this.#stopped.signal, () => this.#lose('it has ended'));
  }

  #pass(note: Note): void {
    if (note.kind === 'memory') {
      this.#hasPeerMemory = true;
      this.post({ kind: 'gotMemory' });
    }
    // The peer has yet to hear that its memory was lost. It then sends copies, and says goodbye again.
    if (note.kind === 'close' && note.offerOpen && !this.#hasPeerMemory) return;
    // A throw says goodbye as it leaves its loop. Taking that for the end would swallow the error.
    if (note.kind === 'close' && this.#attachment.hasThrown?.()) return;
    const isAnswer = note.kind === 'gotMemory' || note.kind === 'noMemory';
    // Any message on the port that fails to arrive looks like lost memory.
    if (isAnswer && !this.#offerOpen) return;
    this.#events.note(note);
    if (!isAnswer) return;
    this.#offerOpen = false;
    if (this.#goodbye) this.close(this.#goodbye);
  }

  #greeted(from: string): void {
    if (this.#awaitingReplay && from === this.#peer) this.#awaitingReplay = false;
    else if (this.#unconfirmed || this.#peer === undefined) {
      this.#peer = from;
      this.#send({ kind: 'seen', to: from, missed: false });
    }
  }

  #confirmed(from: string, missed: boolean): void {
    if (from !== this.#peer) {
      this.#peer = from;
      this.#awaitingReplay = true;
      this.#send({ kind: 'seen', to: from, missed: true });
    }
    const earlier = this.#unconfirmed ?? [];
    this.#unconfirmed = undefined;
    if (missed) for (const note of earlier) this.post(note);
    if (this.#goodbye && !this.#offerOpen) this.stop();
  }
}
