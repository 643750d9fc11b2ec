import type { Backend } from '../../backends/backend.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import type { Caller } from '../../sandbox/target.ts';
import type { Declared } from '../../workspace/detect/versions.ts';
import type { WithErrand } from './errand.ts';
import type { Own } from './own.ts';

/** The launch that versions are wanted for. */
export interface Context {
  caller: Caller;
  launch: Launch;
  backend: Backend;
  /** Where its run starts. */
  directory: string;
  withErrand: WithErrand;
  signal?: AbortSignal;
  /** Even what has just failed. */
  triesAgain?: boolean;
}

/** A version that the store lacks. */
export interface Wanted {
  declared: Declared;
  entry: string;
  own: Own;
  /** Whether the sandbox's own tool will do, if its version is right. */
  takesOwn: boolean;
}

/** For each tool the declaration that decides, with Node's first. Files that could not be read are all kept. */
export function deciding(all: Declared[]): Declared[] {
  return all
    .filter(({ tool }, index) => tool === '' || index === all.findIndex((other) => other.tool === tool))
    .filter(({ version }) => version !== 'system')
    .sort((a, b) => Number(b.tool === 'node') - Number(a.tool === 'node'));
}
