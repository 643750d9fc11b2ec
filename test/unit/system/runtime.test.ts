import { createHook } from 'node:async_hooks';
import { expect, it, onTestFinished, vi } from 'vitest';
import { nudgeThreadPool } from '../../../src/system/runtime.ts';

it('gives the pool of threads a job every second', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const begun: string[] = [];
  const hook = createHook({ init: (_id, type) => void begun.push(type) }).enable();
  nudgeThreadPool();
  vi.advanceTimersByTime(3_000);
  hook.disable();
  expect(begun.filter((type) => type === 'FSREQCALLBACK')).toHaveLength(3);
});
