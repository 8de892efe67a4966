import { parentPort } from 'node:worker_threads';
import { echoLate } from '../suite/channel-cases.js';
import * as tw from '../suite/library.js';

echoLate(tw, parentPort);
// It ends only when it is made to.
setInterval(() => {}, 60_000);
