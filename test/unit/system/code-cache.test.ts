import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { codeCachePath, makeCodeCache, runBundle } from '../../../src/system/code-cache.ts';
import { scratch } from '../support/files.ts';

test('a bundle runs as it is now, whatever its cache was made of', () => {
  const said = [];
  vi.stubGlobal('say', (word) => said.push(word));
  onTestFinished(() => void vi.unstubAllGlobals());
  const bundle = join(scratch({ 'a.cjs': "say('one')" }), 'a.cjs');
  runBundle(bundle);
  writeFileSync(codeCachePath(bundle), makeCodeCache(bundle));
  runBundle(bundle);
  writeFileSync(bundle, "say('two')");
  runBundle(bundle);
  expect(said).toEqual(['one', 'one', 'two']);
});
