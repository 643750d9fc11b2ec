import presets from '../../config/presets.json' with { type: 'json' };

const PRESETS: ReadonlyMap<string, string[]> = new Map(Object.entries(presets));

export const PRESET_NAMES = [...PRESETS.keys()];

export function presetHosts(name: string): string[] | undefined {
  return PRESETS.get(name.toLowerCase());
}
