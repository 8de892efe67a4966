import { button, element, enable } from './dom.js';
import { within } from './geometry.js';

/** A box for an index, which lasts from one drawing to the next so that nothing typed is lost. */
export interface Stepper {
  node: HTMLElement;
  /** It is hidden where there is no choice. */
  set(label: string, index: number, length: number): void;
  step(by: number): void;
}

/** `hasButtons` adds Previous and Next, and the last index. */
export function stepper(onChange: (index: number) => void, hasButtons: boolean): Stepper {
  let [index, length, isBeingTyped] = [0, 0, false];
  const input = Object.assign(element('input', ''), { type: 'number', min: '0' });
  const [name, last] = [element('span', ''), element('span', 'quiet')];
  const choose = (wanted: number): void => {
    const next = within(wanted, length);
    isBeingTyped = false;
    input.value = String(next);
    if (next === index) return;
    index = next;
    onChange(index);
  };
  const step = (by: number): void => choose(index + by);
  const [previous, next] = [button('‹', () => step(-1)), button('›', () => step(1))];
  const label = element('label', '', name, input);
  const node = element('div', 'stepper', ...(hasButtons ? [previous, label, last, next] : [label]));
  node.hidden = true;
  input.oninput = () => (isBeingTyped = true);
  input.onblur = () => (isBeingTyped = false);
  input.onchange = () => choose(input.value === '' ? index : input.valueAsNumber);
  return {
    node,
    step,
    set(text, newIndex, newLength) {
      [index, length] = [newIndex, newLength];
      node.hidden = length < 2;
      name.textContent = text;
      last.textContent = `of 0–${length - 1}`;
      input.max = String(length - 1);
      input.style.setProperty('--digits', String(Math.max(input.max.length, 2)));
      // Writing the same text again would undo the selection that Tab has made.
      if (!isBeingTyped && input.value !== String(index)) input.value = String(index);
      previous.title = previous.ariaLabel = `Previous ${text}`;
      next.title = next.ariaLabel = `Next ${text}`;
      enable(previous, index > 0);
      enable(next, index < length - 1);
    },
  };
}
