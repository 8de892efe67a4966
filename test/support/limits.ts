import { onTestFinished } from 'vitest';
import { LIMITS } from '../../src/limits.js';

/** Lowers a limit that would take gigabytes to reach, until the current test ends. */
export function lowerLimit(name, value) {
  const real = LIMITS[name];
  LIMITS[name] = value;
  onTestFinished(() => {
    LIMITS[name] = real;
  });
}
