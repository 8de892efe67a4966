export { checkTable } from './table';
