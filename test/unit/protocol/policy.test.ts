import { readFileSync, writeFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { newKey } from '../../../src/protocol/cipher.ts';
import { sharedFiles } from '../../../src/protocol/layout.ts';
import { readPolicy, writePolicy } from '../../../src/protocol/policy.ts';
import { scratch } from '../support/files.ts';
import { proxyPolicy } from '../support/policy.ts';

const published = { generation: 3, policy: proxyPolicy({ allow: ['a.test:22'], secrets: { api: 'real-key' } }) };

function publish() {
  const files = sharedFiles(scratch({ 'control/': '', 'seal/key': newKey() }));
  writePolicy(files, published);
  return { files, text: readFileSync(files.policy, 'utf8') };
}

it('reads back a policy whose file holds no secret in clear', () => {
  const { files, text } = publish();
  expect(readPolicy(files)).toEqual(published);
  expect(text + Buffer.from(JSON.parse(text).sealed, 'base64')).not.toContain('real-key');
});

it('does not read another format version', () => {
  const { files, text } = publish();
  writeFileSync(files.policy, JSON.stringify({ ...JSON.parse(text), version: 99 }));
  expect(readPolicy(files)).toBeUndefined();
});

it('does not read a policy under another key', () => {
  const { files } = publish();
  writeFileSync(files.sealKey, newKey());
  expect(readPolicy(files)).toBeUndefined();
});
