import { answer } from '../../run-suite.js';

export const POST = answer;
