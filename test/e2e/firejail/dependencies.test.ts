import { expect, test } from 'vitest';
import { worldWith } from '../support/both-sides.ts';
import { installed, PNPM } from '../support/package-managers.ts';
import { FULL } from '../support/tiers.ts';

test('pnpm installs by turns, each side with its own store', { ...FULL, timeout: 300_000 }, async () => {
  const { world, host, inside } = worldWith('firejail', await installed(PNPM));
  const store = `${world.home}/.local/share/pnpm/store`;
  const add = (name: string) => `pnpm add $P/${name}.tgz >&2`;
  const listing = `find ${store} -printf '%p %y %s\\n' | sort`;
  world.write('package.json', '{}');

  await host(add('one'));
  const before = await host(listing);
  expect(await inside(`find ${store}/ -type f; ${add('two')}; node -r one -r two -e 0`)).toBe('one\ntwo\n');
  expect(await host(listing)).toBe(before);
  await host(add('three'));
  await world.lea(['stop']);

  expect(await inside(`find ${store}/ -type f`)).not.toBe('');
  expect(await inside(`${add('four')}; node -r three -r four -e 0`)).toBe('three\nfour\n');
});
