import { expect, it } from 'vitest';
import { arrangeMounts, samePath } from '../../../src/workspace/mounts/arrange.ts';

it.each([
  ['/ws-other', ['/ws rw']],
  ['/ws', ['/ws ro']],
  ['/ws/a/lea', ['/ws rw', '/ws/a rw', '/ws/a/lea ro']],
])('protects %s', (directory, mounts) => {
  expect(
    arrangeMounts([samePath('/ws', true)], [directory]).map(
      ({ target, writable }) => `${target} ${writable ? 'rw' : 'ro'}`,
    ),
  ).toEqual(mounts);
});
