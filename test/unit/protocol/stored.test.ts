import { readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { readReplaceable, readStored, writeStored } from '../../../src/system/files.ts';
import { complaint } from '../support/errors.ts';
import { scratch } from '../support/files.ts';

const schema = z.object({ version: z.literal(1) });

it('replaces a file with a private one and leaves no draft', () => {
  const path = join(scratch({ file: 'old' }), 'file');
  writeStored(path, { version: 1 });
  expect(readStored(path, schema, '')).toEqual({ version: 1 });
  expect([statSync(path).mode & 0o777, readdirSync(dirname(path))]).toEqual([0o600, ['file']]);
});

it.each(['', '{"vers', '{"version":2}'])('treats %j as damage', (file) => {
  const path = join(scratch({ file }), 'file');
  expect(complaint(() => readStored(path, schema, 'Delete it.'))).toMatch(/file is damaged.*Delete it/);
  expect(readReplaceable(path, schema)).toBeUndefined();
});
