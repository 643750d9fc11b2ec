import modelDomains from '../../config/model-domains.json' with { type: 'json' };
import { normaliseAddress } from '../policy/addresses.ts';
import type { EgressPolicy } from '../policy/rules.ts';
import { cloudHosts } from './clouds/clouds.ts';
import { type Extra, extraRules, withdrawnFrom } from './extras.ts';
import type { ResolvedSettings } from './layers.ts';
import { type ListName, normalForm, presetRules, toRules } from './lists.ts';
import { PROVIDERS } from './providers.ts';

const PROVIDER_HOSTS = Object.values(PROVIDERS).flatMap(({ baseUrl, keyOptional }) =>
  keyOptional ? [] : new URL(baseUrl).hostname,
);

/** Turns the lists in the settings, and the extras that apply, into the rules that a proxy enforces. */
export function egressPolicy(
  { settings, entriesOf, launch }: ResolvedSettings,
  ownAddresses: string[],
  extras: Extra[] = [],
): EgressPolicy {
  const { egress } = settings;
  const standing = (list: ListName, entries: [entry: string, source: string][]) => {
    const withdrawn = withdrawnFrom(extras, list);
    const kept = withdrawn.size === 0 ? entries : entries.filter(([entry]) => !withdrawn.has(normalForm(list, entry)));
    return kept.flatMap(([entry, source]) => toRules(list, [entry], source));
  };
  const listed = (list: ListName) => [...standing(list, entriesOf(`egress.${list}`)), ...extraRules(extras, list)];
  const flagged = launch.allow.map((entry): [string, string] => [entry, '--allow']);
  const model = presetRules(modelDomains.alwaysAllowed, 'the model API');
  return {
    allow: [...listed('allow'), ...standing('allow', flagged), ...model],
    deny: listed('deny'),
    internal: listed('internalHosts'),
    gitSsh: listed('gitSsh'),
    hostPorts: listed('hostPorts'),
    rules: listed('rules'),
    allowRanges: egress.allowRanges,
    modelOnly: launch.modelOnly,
    asks: egress.unknown === 'ask',
    unmetered:
      settings.budget.tokensPerDay === null ? [] : [...modelDomains.closedByBudget, ...PROVIDER_HOSTS, ...cloudHosts()],
    ownAddresses: ownAddresses.map(normaliseAddress),
  };
}
