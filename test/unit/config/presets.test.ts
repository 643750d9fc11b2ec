import { expect, it } from 'vitest';
import { PRESET_NAMES, presetHosts } from '../../../src/config/entries.ts';

const BUCKETS = /(^|\.)(amazonaws\.com|googleapis\.com|windows\.net|azureedge\.net|cloudfront\.net|github\.io)$/;

it.each(PRESET_NAMES)('the preset %s holds plain domains, none of them shared storage', (name) => {
  const hosts = presetHosts(name);
  expect(hosts).not.toEqual([]);
  for (const host of hosts) {
    expect(host).toMatch(/^[a-z0-9-]+(\.[a-z0-9-]+)+$/);
    expect(host).not.toMatch(BUCKETS);
  }
});
