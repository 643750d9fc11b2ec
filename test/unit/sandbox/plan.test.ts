import { expect, it } from 'vitest';
import { planFrom } from '../support/plan.ts';

it('shows a sandbox its home, the agents and the host settings read-only, and the workspace', () => {
  expect(planFrom().mounts).toMatchObject([
    { target: '/lea/home', writable: true },
    { source: '/store', writable: false },
    { target: '/lea/host', writable: false },
    { target: '/lea/kube', writable: false },
    { target: '/lea/git-settings', writable: false },
    { source: '/code/shop', target: '/code/shop', writable: true },
  ]);
});

it('requires only the limits that the user set', () => {
  expect(planFrom('limits: { memory: 1g }').limits.required).toEqual(['memory']);
});
