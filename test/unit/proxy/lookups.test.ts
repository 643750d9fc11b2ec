import { expect, onTestFinished, test, vi } from 'vitest';
import { sharingLookups } from '../../../src/proxy/network.ts';

function resolverWith(...answers: (string | Error)[]) {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  return sharingLookups(async () => {
    const answer = answers.shift();
    if (answer instanceof Error) throw answer;
    return [answer];
  });
}

test('an answer serves its own name for a second, and no longer', async () => {
  const resolve = resolverWith('203.0.113.1', '203.0.113.2', '203.0.113.3');

  expect(await Promise.all([resolve('a.test'), resolve('a.test')])).toEqual([['203.0.113.1'], ['203.0.113.1']]);
  expect(await resolve('b.test')).toEqual(['203.0.113.2']);
  await vi.advanceTimersByTimeAsync(999);
  expect(await resolve('a.test')).toEqual(['203.0.113.1']);
  await vi.advanceTimersByTimeAsync(1);
  expect(await resolve('a.test')).toEqual(['203.0.113.3']);
});

test('a failure is not kept', async () => {
  const resolve = resolverWith(new Error('no answer'), '203.0.113.1');

  await expect(resolve('a.test')).rejects.toThrow('no answer');
  expect(await resolve('a.test')).toEqual(['203.0.113.1']);
});
