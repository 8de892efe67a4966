// Checks that the fuzzer finds faults, by planting each of a list in a copy of the library.
import { expect, onTestFinished, test } from 'vitest';
import { plantedSource } from '../fuzz/bundle.mjs';
import { FAULTS } from '../fuzz/faults.mjs';
import { firstFinding, startWorker } from '../fuzz/planted.mjs';

const SEED = 1;

test.each(FAULTS)('the code still has the place for: $name', (fault) => {
  expect(plantedSource(fault)).toContain(fault.wrong);
});

test('the fuzzer misses at most one planted fault', async () => {
  const sound = await startWorker(SEED);
  onTestFinished(() => sound.stop());
  const missed = [];
  for (const fault of FAULTS) {
    const worker = await startWorker(SEED, fault);
    const finding = await firstFinding(worker, fault.parser);
    await worker.stop();
    console.log(`${fault.name}: ${finding ? `input ${finding.index}, ${finding.problem.slice(0, 90)}` : 'MISSED'}`);
    if (finding) {
      const control = await firstFinding(sound, fault.parser, finding.index, finding.index + 1);
      expect.soft(control, `${fault.parser} has a finding with no fault planted`).toBeUndefined();
    } else missed.push(fault.name);
  }
  expect(missed.length, `it missed: ${missed.join('; ')}`).toBeLessThanOrEqual(1);
});
