import { loadSettings, type Overrides, type Place } from '../../../src/config/load.ts';
import { findPaths } from '../../../src/config/paths.ts';
import { scratch } from './files.ts';

export interface Written extends Partial<Overrides> {
  yaml?: string | Buffer;
  conf?: string | Buffer;
  place?: Place;
}

/** Loads settings from real files in a home of their own. */
export function settingsFrom({ yaml = '', conf = '', place, ...overrides }: Written = {}) {
  const home = scratch({ '.config/lea/config.yaml': yaml, '.config/lea/lea.conf': conf });
  return loadSettings(findPaths({ HOME: home }, home), { variables: {}, flags: {}, ...overrides }, place);
}
