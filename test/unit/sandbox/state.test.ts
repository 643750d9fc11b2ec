import { mkdirSync, writeFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { readStateFile } from '../../../src/protocol/proxy.ts';
import { sandboxFiles } from '../../../src/sandbox/identity.ts';
import { currentRuns, isAbandoned, isStarted, keepStarting, readState, setState } from '../../../src/sandbox/state.ts';
import { identify } from '../../../src/system/processes.ts';
import { scratch } from '../support/files.ts';

const RUN = { id: 'a1', program: 'sh', started: '', isAgent: false, isDetached: true, hasTerminal: false };
const started = (status: string, monitor = identify(process.pid)) => ({ status, monitor, since: 1, runs: [RUN] });
const newFiles = () => sandboxFiles({ state: scratch() }, 'app');

it('makes only legal moves, so a heartbeat cannot undo a stop', () => {
  const files = newFiles();
  const moves = ['running', 'starting', 'starting', 'running', 'running', 'stopping', 'running', 'stopped', 'running'];
  const made = moves.filter((status) => setState(files, status === 'stopped' ? { status } : started(status)));
  expect([made, readState(files)]).toEqual([
    ['starting', 'running', 'running', 'stopping', 'stopped'],
    { status: 'stopped' },
  ]);
});

it('beats during a start, and not once that has been stopped', () => {
  const files = newFiles();
  const beats = () => {
    const before = readStateFile(files).beat;
    keepStarting(files);
    return readStateFile(files).beat !== before;
  };
  setState(files, started('starting'));
  expect(beats()).toBe(true);
  setState(files, started('stopping'));
  expect([beats(), readState(files).status]).toEqual([false, 'stopping']);
});

it('checks the record against the system', () => {
  const [alive, dead] = [newFiles(), newFiles()];
  setState(alive, started('starting'));
  setState(dead, started('starting', { pid: process.pid, birth: 'another' }));
  const view = (files) => [isStarted(files), isAbandoned(readState(files)), currentRuns(files)];
  expect([view(alive), view(dead)]).toEqual([
    [true, false, [RUN]],
    [false, true, []],
  ]);
});

it('takes a sandbox with a damaged record for running while its proxy has a key', () => {
  const files = newFiles();
  setState(files, started('starting'));
  writeFileSync(files.state, 'garbage');
  expect(isStarted(files)).toBe(false);
  mkdirSync(files.seal);
  writeFileSync(files.sealKey, '');
  expect(isStarted(files)).toBe(true);
});
