import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { ROOT } from './root.ts';

const REPORT_MEMORY =
  'data:text/javascript,process.on("exit",()=>console.log(String(process.resourceUsage().maxRSS*1024)))';

/** Runs the command line, and gives the most memory that it held. */
export function residentBytes(...args) {
  const output = execFileSync(process.execPath, ['--import', REPORT_MEMORY, join(ROOT, 'dist/cli.js'), ...args]);
  return Number(output.toString().trim().split('\n').at(-1));
}
