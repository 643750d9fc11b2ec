import { lookup } from 'node:dns/promises';
import { egressPolicy } from '../../config/egress.ts';
import { extrasFor, readExtras } from '../../config/extras.ts';
import { loadSettings, readSettingsFiles } from '../../config/load.ts';
import { registryUrl } from '../../config/registries.ts';
import { membersOf, valueAt } from '../../config/tree.ts';
import { targetOfUrl } from '../../policy/hosts.ts';
import { knownSandboxes, writableBy } from '../../sandbox/record.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import type { Caller } from '../../sandbox/target.ts';
import { writableBeside } from '../../sandbox/view.ts';
import { SecretStore } from '../../secrets/store.ts';
import { findRegistries } from './find/find.ts';
import type { Finding } from './find/findings.ts';
import { makeOffer, type Offer } from './offer.ts';

/** What `lea init` would add for the user's registries. It changes nothing, and asks only the resolver. */
export async function surveyRegistries(caller: Caller, launch: Launch, addressesOf = lookUp): Promise<Offer> {
  const { env, paths, cwd } = caller;
  const { place, view } = launch;
  const others = knownSandboxes(paths).flatMap(({ record }) => writableBy(record));
  const hostile = [place.workspace, ...writableBeside(view), ...others, paths.state];
  const findings = findRegistries({ env, home: paths.home, cwd, hostile });

  // What a variable or a flag allows today, the next launch may lack.
  const { configFile } = launch.overrides;
  const files = readSettingsFiles(paths, configFile);
  const resolved = loadSettings(paths, { configFile, variables: {}, flags: {} }, place, files);
  const lasting = extrasFor(readExtras(paths, Date.now()), place, undefined).filter(({ expires }) => !expires);
  const layers = [files.yaml.general, ...files.yaml.sections.map(({ layer }) => layer)];
  const services = layers.flatMap(({ values }) => membersOf(valueAt(values, ['services'])));
  const lookups = hostsOf(findings).map(async (host) => [host, await addressesOf(host)] as const);
  return makeOffer(findings, {
    settings: resolved.settings,
    egress: egressPolicy(resolved, [], lasting),
    services: services.map(([name, service]) => [name, String(valueAt(service, ['baseUrl']))]),
    stored: new SecretStore(paths.state).read(),
    addresses: new Map(await Promise.all(lookups)),
  });
}

function hostsOf(findings: Finding[]): string[] {
  const urls = findings.flatMap((found) => (found.kind === 'omission' ? [] : (registryUrl(found.url) ?? [])));
  return [...new Set(urls.flatMap((url) => targetOfUrl(url)?.host ?? []))];
}

async function lookUp(host: string): Promise<string[]> {
  const answers = await lookup(host, { all: true }).catch(() => []);
  return answers.map(({ address }) => address);
}
