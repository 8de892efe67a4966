// process-require.cjs ENTRY,ENTRY… prints the entries whose exports are the same objects by require as by import.
const entries = process.argv[2].split(',');
const required = entries.map((entry) => require(entry));
const { decode, encode } = require('tensorwire');

Promise.all(entries.map((entry) => import(entry))).then((imported) => {
  const isSame = (_, i) => Object.entries(imported[i]).every(([name, value]) => required[i][name] === value);
  const values = [...decode(encode({ x: Int8Array.of(1, 2) }).bytes).tensor('x').data];
  console.log(JSON.stringify({ same: entries.filter(isSame), values }));
});
