// Hides how runtimes differ in delivering messages, and in telling that the other end is gone.
import { describeValue, fail } from '../errors.js';
import { holdCrash } from './crash.js';
import { errorText } from './posted-error.js';

/** A MessagePort, a Worker or a worker's global scope, of Node or of the web. */
export interface ChannelPort {
  postMessage(message: never, transfer: never): void;
}

interface NodePort {
  on(event: string, listener: (value: unknown) => void): unknown;
  off(event: string, listener: (value: unknown) => void): unknown;
  listenerCount?(event: string): number;
  hasRef?(): boolean;
  ref?(): void;
  unref?(): void;
  threadId?: number;
}

type WebPort = ChannelPort & EventTarget & { start?(): void; close?(): void; terminate?(): void };

interface PortEvents {
  message(data: unknown): void;
  /** A message arrived that could not be rebuilt here, as shared memory cannot be in another process. */
  undelivered(): void;
  /** Nothing more will come through this port. */
  gone(why: string, cause?: unknown): void;
  /** A browser's worker threw, and runs on. */
  threw(why: string, cause: unknown): void;
}

/** Our listeners on one port. */
export interface PortListener {
  /** While idle, the port does not keep the thread alive, and a worker's error is not ours to report. */
  setIdle?(isIdle: boolean): void;
  /** Missing where listening costs nothing, and shows a worker's end between two connections. */
  remove?(): void;
  /** The worker has thrown, and `gone` will say so after its last messages. */
  hasThrown?(): boolean;
}

/** Posted by a web port or worker that is closed, for which runtimes send no event. */
const EXIT_MESSAGE = { tensorwire: '', kind: 'exit' };
/** Messages that the other end posted just before its end may still be on their way. */
const LAST_MESSAGES_MS = 250;

/** Calls `run` once the other end's last messages have had time to arrive. */
export function afterLastMessages(run: () => void): void {
  setTimeout(run, LAST_MESSAGES_MS);
}

function listenInNode(port: NodePort, events: PortEvents): PortListener {
  let thrown: { error: unknown } | undefined;
  let isUnreferenced = false;
  const listeners: Record<string, (value: unknown) => void> = {
    message: events.message,
    messageerror: events.undelivered,
    close: () => events.gone('its port was closed'),
    // The worker's last messages may come after 'error', but never after 'exit'.
    error: (error) => {
      thrown = { error };
      if (port.listenerCount?.('error') === 1) holdCrash(error);
    },
    exit: (status) => {
      const why = thrown ? `threw ${errorText(thrown.error)}` : `exited with status ${status}`;
      events.gone(`its worker ${why}`, thrown?.error);
    },
  };
  for (const [event, listener] of Object.entries(listeners)) port.on(event, listener);
  const isOnlyListener = (): boolean => port.listenerCount?.('message') === 1;
  if (port.threadId === -1) queueMicrotask(() => events.gone('its worker has exited'));
  // A port's first listener references it, unless the port is closed.
  else if (isOnlyListener() && port.hasRef?.() === false) queueMicrotask(() => events.gone('its port was closed'));
  return {
    setIdle(isIdle) {
      port.off('error', listeners.error);
      if (!isIdle) port.on('error', listeners.error);
      if (isUnreferenced) port.ref?.();
      isUnreferenced = isIdle && port.threadId === undefined && isOnlyListener();
      if (isUnreferenced) port.unref?.();
    },
    remove() {
      if (isUnreferenced) port.ref?.();
      for (const [event, listener] of Object.entries(listeners)) port.off(event, listener);
    },
    hasThrown: () => thrown !== undefined,
  };
}

/** The ports to tell when this web worker closes itself. Unset until `close` has been wrapped. */
let portsOfWorker: Set<ChannelPort> | undefined;

const postExit = (port: ChannelPort): void => port.postMessage(EXIT_MESSAGE as never, [] as never);

function postExitAtSelfClose(port: ChannelPort): void {
  if (!('WorkerGlobalScope' in globalThis) || typeof globalThis.close !== 'function') return;
  if (!portsOfWorker) {
    const { close } = globalThis;
    globalThis.close = () => {
      portsOfWorker?.forEach(postExit);
      close.call(globalThis);
    };
  }
  portsOfWorker = (portsOfWorker ?? new Set()).add(port);
}

function watchWebWorker(worker: WebPort, terminate: () => void, events: PortEvents): void {
  // No event follows this call, and the worker may not yet hold the lock that would show its end.
  worker.terminate = () => {
    worker.terminate = terminate;
    terminate.call(worker);
    events.gone('its worker was terminated');
  };
  worker.addEventListener('error', (event) => {
    const { message } = event as ErrorEvent;
    // An uncaught error ends a worker in Deno and Bun. In a browser only a script that cannot be loaded does.
    const isFatal = message === undefined || 'Deno' in globalThis || 'Bun' in globalThis;
    events[isFatal ? 'gone' : 'threw'](`its worker threw ${message ?? 'as it loaded'}`, event);
  });
}

function listenOnWeb(port: WebPort, events: PortEvents): PortListener {
  const listeners: Record<string, (event: Event) => void> = {
    message: (event) => {
      const { data } = event as MessageEvent;
      if (data?.tensorwire !== '' || data.kind !== 'exit') events.message(data);
      else afterLastMessages(() => events.gone('its worker or its port was closed'));
    },
    messageerror: events.undelivered,
    close: () => events.gone('its port was closed'),
  };
  for (const [event, listener] of Object.entries(listeners)) port.addEventListener(event, listener);
  port.start?.();
  if (port.terminate) {
    watchWebWorker(port, port.terminate, events);
    return {};
  }
  postExitAtSelfClose(port);
  const { close } = port;
  const isScope = (port as unknown) === globalThis;
  if (close && !isScope) {
    port.close = () => {
      postExit(port);
      close.call(port);
      events.gone('its port was closed');
    };
  }
  return {
    remove() {
      for (const [event, listener] of Object.entries(listeners)) port.removeEventListener(event, listener);
      if (isScope) return;
      portsOfWorker?.delete(port);
      if (close) port.close = close;
    },
  };
}

const isNodePort = (port: ChannelPort): port is ChannelPort & NodePort =>
  typeof (port as Partial<NodePort>).on === 'function';

/** Throws unless the value is a port of one of the two kinds. */
export function checkPort(port: ChannelPort): void {
  if (typeof port?.postMessage === 'function' && (isNodePort(port) || 'addEventListener' in port)) return;
  fail('INVALID_ARGUMENT', `expected a MessagePort or a Worker; got ${describeValue(port)}`);
}

/** Starts to listen on a port that has passed `checkPort`. */
export function listen(port: ChannelPort, events: PortEvents): PortListener {
  return isNodePort(port) ? listenInNode(port, events) : listenOnWeb(port as WebPort, events);
}
