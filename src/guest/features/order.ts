import { parseReference } from '../../policy/features.ts';
import type { Manifest, Options } from './manifest.ts';

/** A feature that is ready to be installed. The same one with other options is another. */
export interface Feature {
  reference: string;
  options: Options;
  directory: string;
  manifest: Manifest;
  /** What its `dependsOn` came to. */
  needs: Feature[];
}

/** In rounds, as the specification has it: all that wait for nothing more, by name. */
export function installationOrder(features: Feature[]): Feature[] {
  const order: Feature[] = [];
  for (let left = features; left.length > 0; left = left.filter((feature) => !order.includes(feature))) {
    const round = left.filter((feature) => !left.some((other) => other !== feature && waitsFor(feature, other)));
    if (round.length === 0) throw new Error(`${left.map(({ reference }) => reference).join(', ')} wait for each other`);
    order.push(...round.sort((a, b) => Number(a.reference > b.reference) - Number(a.reference < b.reference)));
  }
  return order;
}

/** A local feature names another by a relative path, of which only the last part can be known here. */
export function isLocalName(name: string, reference: string): boolean {
  return name.startsWith('.') && reference.startsWith('/') && reference.endsWith(name.slice(name.lastIndexOf('/')));
}

function waitsFor({ needs, manifest }: Feature, other: Feature): boolean {
  const name = nameOf(other.reference);
  const names = [name, ...(other.manifest.legacyIds ?? []).map((id) => name.replace(/[^/]*$/, id))];
  const isOther = (after: string) => names.includes(nameOf(after)) || isLocalName(after, other.reference);
  return needs.includes(other) || (manifest.installsAfter ?? []).some(isOther);
}

function nameOf(reference: string): string {
  return parseReference(reference)?.name ?? reference;
}
