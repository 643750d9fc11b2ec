import { expect, it } from 'vitest';
import { newKey, seal, unseal } from '../../../src/protocol/cipher.ts';

const key = newKey();
const sealed = seal(key, 'use', 'sécret');

it('opens what it sealed, and never seals alike twice', () => {
  expect(unseal(key, 'use', sealed)).toBe('sécret');
  expect(seal(key, 'use', 'sécret')).not.toBe(sealed);
});

it.each([
  ['another key', newKey(), 'use', sealed],
  ['another purpose', key, 'other', sealed],
  ['a cut value', key, 'use', sealed.slice(0, -4)],
  ['an empty value', key, 'use', ''],
])('opens nothing with %s', (_name, tried, purpose, value) => {
  expect(unseal(tried, purpose, value)).toBeUndefined();
});
