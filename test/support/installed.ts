import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';

/** The packed package as a user has it: `{ project, tarball, packageRoot, bin }`. Only the runtimes suite has one. */
export const installed = () => inject('installed');

/** A new folder in the consumer's project, where 'tensorwire' means the installed package. It goes with the run. */
export const consumerFolder = (name) => mkdtempSync(join(installed().project, `${name}-`));
