// Pairs the ends that are opened on the two sides of a port, oldest with oldest, and gives each its own messages.
//
// Only the oldest unpaired end of a role says hello. An end is paired by the first hello that is for anyone or for
// itself, and answers with a hello of its own before the next end may speak. So both sides make the same pairs,
// whichever opens first and whatever is dropped while one side does not listen.
import { warnOnce } from '../options.js';
import type { AddressedMessage, Role } from './messages.js';
import { afterLastMessages, type ChannelPort, checkPort, listen, type PortListener } from './port.js';

/** An end, as its router sees it. */
export interface RoutedEnd {
  readonly id: string;
  readonly role: Role;
  /** Whether it can do without the thread being kept alive. */
  readonly isIdle: boolean;
  /** It is the oldest unpaired end of its role, and may say hello. */
  announce(): void;
  pair(hello: AddressedMessage): void;
  receive(message: AddressedMessage): void;
  undelivered(): void;
  lose(why: string, cause?: unknown): void;
}

const PEER_ROLE: Record<Role, Role> = { channel: 'channel', client: 'server', server: 'client' };
const OPENER: Record<Role, string> = { channel: 'openChannel', client: 'connect', server: 'serve' };
/** Ends of several roles may share a port and open at any time, so a mismatch is only a warning, after this long. */
const MISMATCH_MS = 5000;

const routers = new WeakMap<ChannelPort, Router>();

/** The one listener on a port, for all the ends on this side of it. */
export class Router {
  readonly #port: ChannelPort;
  readonly #listener: PortListener;
  /** In the order of opening. */
  readonly #unpaired = new Set<RoutedEnd>();
  /** By the id of the peer. */
  readonly #paired = new Map<string, RoutedEnd>();
  readonly #busy = new Set<RoutedEnd>();
  #hasHeardPeer = false;
  #mismatchTimer: ReturnType<typeof setTimeout> | undefined;
  #gone: [why: string, cause: unknown] | undefined;

  static of(port: ChannelPort): Router {
    checkPort(port);
    const router = routers.get(port) ?? new Router(port);
    routers.set(port, router);
    return router;
  }

  private constructor(port: ChannelPort) {
    this.#port = port;
    this.#listener = listen(port, {
      message: (data) => this.#route(data as AddressedMessage),
      undelivered: () => {
        for (const end of this.#paired.values()) end.undelivered();
      },
      gone: (why, cause) => {
        this.#gone ??= [why, cause];
        for (const end of [...this.#paired.values(), ...this.#unpaired]) this.#drop(end);
      },
      // A worker that throws before it has said a word has most likely failed to start.
      threw: (why, cause) => {
        const waiting = [...this.#unpaired];
        afterLastMessages(() => {
          if (!this.#hasHeardPeer) for (const end of waiting) end.lose(why, cause);
        });
      },
    });
  }

  get isGone(): boolean {
    return this.#gone !== undefined;
  }

  get peerHasThrown(): boolean {
    return this.#listener.hasThrown?.() === true;
  }

  add(end: RoutedEnd): void {
    this.#unpaired.add(end);
    this.update(end);
    if (this.#gone) queueMicrotask(() => this.#drop(end));
    else this.#oldest(end.role)?.announce();
  }

  /** Call it when `isIdle` has changed. */
  update(end: RoutedEnd): void {
    if (end.isIdle) this.#busy.delete(end);
    else this.#busy.add(end);
    this.#listener.setIdle?.(this.#busy.size === 0);
  }

  /** An end that has said hello must stay until it is paired, or the next would get its peer. */
  remove(end: RoutedEnd, peerId: string | undefined): void {
    if (!this.#unpaired.delete(end) && !this.#paired.delete(peerId as string)) return;
    clearTimeout(this.#mismatchTimer);
    this.update(end);
    if (!this.#gone) this.#oldest(end.role)?.announce();
    if (this.#unpaired.size + this.#paired.size > 0 || !this.#listener.remove) return;
    this.#listener.remove();
    // That a port is gone is remembered, since not every runtime can be asked.
    if (!this.#gone) routers.delete(this.#port);
  }

  #drop(end: RoutedEnd): void {
    if (this.#gone) end.lose(...this.#gone);
  }

  #oldest(role: Role): RoutedEnd | undefined {
    for (const end of this.#unpaired) if (end.role === role) return end;
    return undefined;
  }

  /** Warns if the two sides go on waiting for each other with ends that can never be paired. */
  #watchMismatch(theirs: Role): void {
    const [ours] = this.#busy;
    if (!ours || this.#paired.size > 0) return;
    const [here, there, wanted] = [ours.role, theirs, PEER_ROLE[ours.role]].map((role) => `${OPENER[role]}()`);
    const text = `${here} is still waiting for ${wanted} on the other end of its port, which has called ${there}`;
    clearTimeout(this.#mismatchTimer);
    this.#mismatchTimer = setTimeout(() => this.#busy.has(ours) && warnOnce(text, () => text), MISMATCH_MS);
    this.#mismatchTimer.unref?.();
  }

  #route(message: AddressedMessage): void {
    const from = message?.tensorwire;
    if (typeof from !== 'string') return;
    this.#hasHeardPeer = true;
    if (message.kind !== 'hello' || this.#paired.has(from)) {
      this.#paired.get(from)?.receive(message);
      return;
    }
    const end = this.#oldest(PEER_ROLE[message.role]);
    if (!end) this.#watchMismatch(message.role);
    if (!end || (message.to ?? end.id) !== end.id) return;
    clearTimeout(this.#mismatchTimer);
    this.#unpaired.delete(end);
    this.#paired.set(from, end);
    end.pair(message);
    this.#oldest(end.role)?.announce();
  }
}
