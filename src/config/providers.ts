import catalogue from '../../config/providers.json' with { type: 'json' };
import type { Shape } from '../policy/api/shapes.ts';

export interface Provider {
  keyVariable: string;
  baseUrlVariable: string;
  baseUrl: string;
  header: string;
  /** The APIs that it speaks, the preferred one first. */
  shapes: Shape[];
  keyOptional: boolean;
}

export const PROVIDERS = catalogue as Readonly<Record<string, Provider>>;
export const PROVIDER_NAMES = Object.keys(PROVIDERS);

/** The name that a provider's key is stored under. Providers that share a variable share a key. */
export function keyNameOf(providerOrVariable: string): string | undefined {
  const provider = providerOrVariable.toLowerCase();
  const variable = PROVIDER_NAMES.includes(provider) ? PROVIDERS[provider]?.keyVariable : providerOrVariable;
  return PROVIDER_NAMES.find((name) => PROVIDERS[name]?.keyVariable === variable);
}
