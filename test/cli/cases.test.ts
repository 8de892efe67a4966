import { test } from 'vitest';
import { CASES, checkCase } from '../support/cases.js';
import { cli } from '../support/cli.js';

test.each(CASES)('$file', (entry) => checkCase(cli, entry));
