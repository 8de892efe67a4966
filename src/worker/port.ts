// Hides how runtimes differ in delivering messages, and in telling that the other end is gone.
import { describeValue, fail } from '../errors.js';

/** A MessagePort, a Worker or a worker's global scope, of Node or of the web. */
export interface ChannelPort {
  postMessage(message: never, transfer: never): void;
}

interface Emitter {
  on(event: string, listener: (value: unknown) => void): unknown;
  off(event: string, listener: (value: unknown) => void): unknown;
  listenerCount?(event: string): number;
  hasRef?(): boolean;
  unref?(): void;
  threadId?: number;
}

export interface PortEvents {
  message(data: unknown): void;
  /** A message arrived that could not be rebuilt here, as shared memory cannot be in another process. */
  undelivered(): void;
  gone(why: string, cause?: unknown): void;
}

export interface Attachment {
  detach(): void;
  /** Goes on listening without keeping the thread alive. */
  linger(): void;
  /** The worker has thrown, and `gone` will say so after its last messages. */
  hasThrown?(): boolean;
}

const isEmitter = (port: ChannelPort): port is ChannelPort & Emitter =>
  typeof (port as Partial<Emitter>).on === 'function';

function attachToEmitter(port: Emitter, events: PortEvents): Attachment {
  let thrown: { error: unknown } | undefined;
  const listeners: Record<string, (value: unknown) => void> = {
    message: events.message,
    messageerror: events.undelivered,
    close: () => events.gone('its port was closed'),
    // The worker's last messages may come after 'error', but never after 'exit'.
    error: (error) => {
      thrown = { error };
    },
    exit: (status) => {
      const why = thrown ? `its worker threw ${thrown.error}` : `its worker exited with status ${status}`;
      events.gone(why, thrown?.error);
    },
  };
  for (const [event, listener] of Object.entries(listeners)) port.on(event, listener);
  if (port.threadId === -1) queueMicrotask(() => events.gone('its worker has exited'));
  // A Node port's first listener references it, unless the port is closed.
  else if (port.listenerCount?.('message') === 1 && port.hasRef?.() === false) {
    queueMicrotask(() => events.gone('its port was closed'));
  }
  return {
    detach: () => {
      for (const [event, listener] of Object.entries(listeners)) port.off(event, listener);
    },
    linger: () => {
      port.off('error', listeners.error);
      if (port.threadId === undefined && port.listenerCount?.('message') === 1) port.unref?.();
    },
    hasThrown: () => thrown !== undefined,
  };
}

function attachToTarget(port: EventTarget & { start?(): void; terminate?(): void }, events: PortEvents): Attachment {
  const listeners: Record<string, (event: Event) => void> = {
    message: (event) => events.message((event as MessageEvent).data),
    messageerror: events.undelivered,
    close: () => events.gone('its port was closed'),
  };
  const { terminate } = port;
  // On a worker's own scope, 'error' is about this end.
  if (terminate) {
    // No event follows this call, and the worker may not yet hold the lock that would show its end.
    port.terminate = () => {
      terminate.call(port);
      events.gone('its worker was terminated');
    };
    listeners.error = (event) =>
      events.gone(`its worker threw ${(event as ErrorEvent).message ?? 'as it loaded'}`, event);
  }
  for (const [event, listener] of Object.entries(listeners)) port.addEventListener(event, listener);
  port.start?.();
  return {
    detach: () => {
      if (terminate) port.terminate = terminate;
      for (const [event, listener] of Object.entries(listeners)) port.removeEventListener(event, listener);
    },
    linger: () => {},
  };
}

export function attach(port: ChannelPort, events: PortEvents): Attachment {
  if (typeof port?.postMessage === 'function') {
    if (isEmitter(port)) return attachToEmitter(port, events);
    if ('addEventListener' in port) return attachToTarget(port as unknown as EventTarget, events);
  }
  return fail('INVALID_ARGUMENT', `expected a MessagePort or a Worker; got ${describeValue(port)}`);
}
