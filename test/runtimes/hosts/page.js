import { actions } from './web-suite.js';

// The workers are left running, and so keep their memories.
const inWorker = (action, argument) =>
  new Promise((resolve, reject) => {
    const worker = new Worker(new URL('./web-worker.js', import.meta.url), { type: 'module' });
    worker.onmessage = ({ data }) => (data.error ? reject(new Error(data.error)) : resolve(data.value));
    worker.onerror = (event) => reject(new Error(`the worker failed: ${event.message}`));
    worker.postMessage([action, argument]);
  });

// From a task of the page's own: code that the debugger calls is exempt from the ban on eval.
const inPage = (action, argument) =>
  new Promise((resolve) => setTimeout(resolve)).then(() => actions[action](argument));

window.runIn = { page: inPage, worker: inWorker };

// A browser that nothing drives is given ?origins=…, runs the suite in both places, and posts what happened.
async function report(origins) {
  const outcome = { errors: [] };
  window.addEventListener('error', (event) => outcome.errors.push(event.message));
  window.addEventListener('unhandledrejection', (event) => outcome.errors.push(String(event.reason)));
  for (const [place, run] of Object.entries(window.runIn)) outcome[place] = await run('runHere', origins).catch(String);
  await fetch('/', { method: 'POST', body: JSON.stringify(outcome) });
}

const origins = new URLSearchParams(location.search).get('origins');
if (origins) report(JSON.parse(origins));
