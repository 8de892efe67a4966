import type { AddressedMessage, CloseMessage, PortMessage, Role } from './messages.js';
import { afterLastMessages, type ChannelPort } from './port.js';
import { type RoutedEnd, Router } from './router.js';
import { holdLock, lockOrigin, watchLock } from './web-lock.js';

export interface ConnectionEvents {
  message(message: PortMessage): void;
  gone(why: string, cause?: unknown): void;
  paired(): void;
}

/**
 * Delivers messages to one other end, in order and once, whichever opens first. A port drops what arrives before
 * anyone listens, so what is posted before the two are paired is kept, and posted again if the peer asks. It is not
 * posted twice unasked: Node never frees a port that has a message waiting, nor the shared memory in that message.
 */
export class Connection implements RoutedEnd {
  readonly id = Math.random().toString(36).slice(2);
  readonly role: Role;
  readonly #port: ChannelPort;
  readonly #router: Router;
  readonly #events: ConnectionEvents;
  readonly #stopped = new AbortController();
  #peerId: string | undefined;
  #isAnnounced = false;
  /** It says nothing and keeps no thread alive until a peer says hello, so it may leave before that unseen. */
  #isStandby: boolean;
  /** What was posted before the pairing. */
  #kept: PortMessage[] = [];
  #posted = 0;
  /** The peer's hello has said that it is paired with this end. */
  #isConfirmed = false;
  /** While the peer's first messages are posted again: how many those are, and the later ones, which must wait. */
  #gap: { count: number; held: AddressedMessage[] } | undefined;
  /** Our shared memory is posted, and the peer has not said whether it arrived. */
  #awaitsMemoryAnswer = false;
  #hasPeerMemory = false;
  /** Set once this end is closing. */
  #closing: CloseMessage | undefined;

  constructor(port: ChannelPort, role: Role, events: ConnectionEvents, isStandby: boolean) {
    this.role = role;
    this.#isStandby = isStandby;
    this.#port = port;
    this.#events = events;
    this.#router = Router.of(port);
    this.#router.add(this);
    const origin = lockOrigin();
    if (origin) holdLock(this.id, this.#stopped.signal, () => this.post({ kind: 'lock', origin }));
  }

  get isIdle(): boolean {
    const mayBeAskedAgain = this.#peerId !== undefined && !this.#isConfirmed;
    return this.#isStandby || (this.#closing !== undefined && !mayBeAskedAgain) || this.#stopped.signal.aborted;
  }

  /** The buffer of a copy and the objects of a transfer are given away. Throws if the runtime refuses the objects. */
  post(message: PortMessage): void {
    if (message.kind === 'memory') this.#awaitsMemoryAnswer = true;
    if (this.#peerId === undefined) this.#kept.push(message);
    // It is posted even before the pairing, since a worker that has sent and closed may exit at once.
    if (this.#isAnnounced) this.#send(message, this.#posted);
    this.#posted++;
  }

  /** Tells the peer, and stops listening once that and every batch are sure to arrive. */
  close(message: CloseMessage): void {
    if (this.#isStandby) this.#stop();
    if (this.#stopped.signal.aborted) return;
    this.#closing = message;
    this.post({ ...message, awaitsMemoryAnswer: this.#awaitsMemoryAnswer });
    this.#stopIfDelivered();
  }

  announce(): void {
    if (!this.#isAnnounced && !this.#isStandby) this.#sayHello();
  }

  pair(hello: AddressedMessage): void {
    this.#peerId = hello.tensorwire;
    this.#isStandby = false;
    if (hello.index > 0) this.#gap = { count: hello.index, held: [] };
    this.#sayHello();
    this.receive(hello);
    if (!this.#closing) this.#events.paired();
  }

  receive(message: AddressedMessage): void {
    if (message.kind === 'hello') this.#hearHello(message.to !== undefined, message.asksAgain);
    // These two never wait, since a peer that has been told of our close posts nothing again.
    else if (message.kind === 'gotMemory' || message.kind === 'noMemory') this.#answerMemory(message.kind);
    else if (message.kind === 'resent') {
      const held = this.#gap?.held ?? [];
      this.#gap = undefined;
      for (const later of held) if (!this.#stopped.signal.aborted) this.#take(later);
    } else if (this.#gap && message.index >= this.#gap.count) this.#gap.held.push(message);
    else this.#take(message);
  }

  #take(message: AddressedMessage): void {
    switch (message.kind) {
      case 'lock':
        if (message.origin !== lockOrigin()) return;
        watchLock(message.tensorwire, this.#stopped.signal, () => afterLastMessages(() => this.lose('it has ended')));
        return;
      case 'memory':
        this.#hasPeerMemory = true;
        this.post({ kind: 'gotMemory' });
        break;
      case 'close':
        // The peer has yet to hear that its memory was lost. It then sends copies, and closes again.
        if (message.awaitsMemoryAnswer && !this.#hasPeerMemory) return;
        // A throw closes the channel as it leaves its loop. Taking that for the end would swallow the error.
        if (this.#router.peerHasThrown) return;
        this.#stop();
    }
    this.#events.message(message);
  }

  /** Any message on the port that fails to arrive may have been the peer's memory. */
  undelivered(): void {
    if (!this.#hasPeerMemory) this.post({ kind: 'noMemory' });
  }

  lose(why: string, cause?: unknown): void {
    if (this.#stopped.signal.aborted) return;
    if (this.#peerId !== undefined || this.#router.isGone) this.#stop();
    this.#events.gone(why, cause);
  }

  #sayHello(): void {
    const isFirst = !this.#isAnnounced;
    this.#isAnnounced = true;
    this.#send({ kind: 'hello', role: this.role, asksAgain: this.#gap !== undefined }, isFirst ? 0 : this.#posted);
    if (isFirst) this.#sendKept();
  }

  #hearHello(isForUs: boolean, asksAgain: boolean): void {
    if (asksAgain) {
      this.#sendKept();
      this.#send({ kind: 'resent' }, 0);
    }
    if (isForUs) {
      this.#isConfirmed = true;
      this.#kept = [];
    }
    this.#stopIfDelivered();
  }

  #sendKept(): void {
    for (const [index, message] of this.#kept.entries()) this.#send(message, index);
  }

  #send(message: PortMessage, index: number): void {
    const addressed = { tensorwire: this.id, to: this.#peerId, index, ...message } as never;
    let transfer = message.kind === 'transfer' ? message.objects : [];
    if (message.kind === 'copy' && this.#peerId !== undefined) transfer = [message.buffer];
    try {
      this.#port.postMessage(addressed, transfer as never);
    } catch (error) {
      // Not every runtime lets shared memory be posted, and workerd's ports clone but do not transfer.
      if (message.kind === 'memory') queueMicrotask(() => this.#answerMemory('noMemory'));
      else if (message.kind === 'copy') this.#port.postMessage(addressed, [] as never);
      else throw error;
    }
  }

  #answerMemory(kind: 'gotMemory' | 'noMemory'): void {
    if (!this.#awaitsMemoryAnswer) return;
    this.#awaitsMemoryAnswer = false;
    this.#events.message({ kind });
    if (this.#closing) this.close(this.#closing);
  }

  #stopIfDelivered(): void {
    if (this.#closing && this.#isConfirmed && !this.#awaitsMemoryAnswer) this.#stop();
    else this.#router.update(this);
  }

  #stop(): void {
    this.#stopped.abort();
    this.#router.remove(this, this.#peerId);
  }
}
