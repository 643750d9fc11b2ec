import { EventEmitter } from 'node:events';
import { expect, it, vi } from 'vitest';
import { Connections } from '../../../src/proxy/connections.ts';

it('reviews those that are open, also where a closed one was, and no others', () => {
  const connections = new Connections();
  let isAllowed = true;
  const open = () => {
    const connection = Object.assign(new EventEmitter(), { destroy: vi.fn() });
    connections.keepWhile(connection, () => isAllowed);
    return connection;
  };
  const [closed, staying] = [open(), open()];
  closed.emit('close');
  const successor = open();
  closed.emit('close');
  const last = open();

  isAllowed = false;
  connections.review();

  expect([closed, staying, successor, last].map(({ destroy }) => destroy.mock.calls.length)).toEqual([0, 1, 1, 1]);
});
