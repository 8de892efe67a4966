import { answer } from '../../run-suite.js';

export const runtime = 'edge';
export const POST = answer;
