import { fileURLToPath } from 'node:url';

/** The top folder of the checkout. Code that runs outside vitest imports it from here, since tools.ts needs vitest. */
export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
