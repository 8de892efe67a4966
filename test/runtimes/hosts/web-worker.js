import { actions } from './web-suite.js';

self.onmessage = async ({ data: [action, argument] }) => {
  try {
    self.postMessage({ value: await actions[action](argument) });
  } catch (error) {
    self.postMessage({ error: String(error) });
  }
};
