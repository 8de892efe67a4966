export { type PyFloat, type PyInput, type PyTuple, type PyValue, pyFloat, pyTuple } from './python-value.js';
