import type { ByteReader } from '../byte-reader.js';
import { fail } from '../errors.js';
import { checkLimit, LIMITS } from '../limits.js';
import { Call, Container, type ContainerKind, describeNode, type Global, type Pickled, weightOf } from './graph.js';
import { ValueTally, Weight } from './value-tally.js';

/** The stack, marks and memo of a pickle that is being read, with the caps on how much they hold. */
export class PickleStack {
  readonly #reader: ByteReader;
  readonly #items: Pickled[] = [];
  /** Counted apart from the array, because shortening an array is slow. */
  #size = 0;
  /** What lies under the latest mark is out of reach. */
  #floor = 0;
  readonly #lowerFloors: number[] = [];
  readonly #memo: Pickled[] = [];
  /** Entries that were not numbered in order, so that a large index costs no more than a small one. */
  #scattered: Map<number, Pickled> | undefined;
  readonly #tally = new ValueTally('the pickle');

  constructor(reader: ByteReader) {
    this.#reader = reader;
  }

  broken(problem: string): never {
    return fail('BAD_DATA', `the pickle ${problem}, before offset ${this.#reader.position}`);
  }

  push(value: Pickled, weight: number = Weight.scalar): void {
    this.#tally.add(weight);
    this.#items[this.#size++] = value;
  }

  pushObject(value: Container | Call | Global): void {
    this.push(value, weightOf(value));
  }

  top(): Pickled {
    if (this.#size === this.#floor) this.broken('takes a value from an empty stack');
    return this.#items[this.#size - 1];
  }

  pop(): Pickled {
    const value = this.top();
    this.#size--;
    return value;
  }

  /** The pickle's value, which must be all that is left. */
  result(): Pickled {
    const value = this.pop();
    if (this.#size > 0) this.broken(`stops with ${this.#size} more values on its stack`);
    return value;
  }

  /** The top `count` values, lowest first. */
  take(count: number): Pickled[] {
    const end = this.#size;
    if (end - count < this.#floor) this.broken(`takes ${count} values from a stack of ${end - this.#floor}`);
    this.#size -= count;
    return this.#items.slice(this.#size, end);
  }

  mark(): void {
    this.#tally.add(Weight.scalar);
    this.#lowerFloors.push(this.#floor);
    this.#floor = this.#size;
  }

  takeToMark(): Pickled[] {
    const items = this.take(this.#size - this.#floor);
    this.#floor = this.#lowerFloors.pop() ?? this.broken('closes a mark that it never set');
    return items;
  }

  /** Adds items, which it may keep, to the container or object on top. */
  fill(kind: ContainerKind, items: Pickled[]): void {
    const top = this.top();
    if (top instanceof Call) top.contents ??= new Container(kind, []);
    const target = top instanceof Call ? top.contents : top;
    if (!(target instanceof Container) || target.kind !== kind) {
      this.broken(`adds the items of a ${kind} to ${describeNode(top)}`);
    }
    if (kind === 'dict' && items.length % 2 === 1) this.broken('has a dict key with no value');
    if (target.items.length === 0) target.items = items;
    else for (let i = 0; i < items.length; i++) target.items.push(items[i]);
  }

  remember(index = this.#memo.length + (this.#scattered?.size ?? 0)): void {
    if (index >= LIMITS.pickleMemo) checkLimit('pickleMemo', index + 1, "the size of the pickle's memo");
    if (index <= this.#memo.length) {
      this.#memo[index] = this.top();
      this.#scattered?.delete(index);
    } else {
      this.#tally.add(Weight.scalar);
      this.#scattered ??= new Map();
      this.#scattered.set(index, this.top());
    }
  }

  recall(index: number): void {
    const value = index < this.#memo.length ? this.#memo[index] : this.#scattered?.get(index);
    if (value === undefined) this.broken(`refers to memo entry ${index}, which it never stored`);
    if (value instanceof Container || value instanceof Call) value.shared = true;
    this.push(value);
  }
}
