/** Where a dev container feature comes from. `name` is the same for all its versions. */
export type FeatureSource = { name: string } & (
  | { kind: 'local' }
  | { kind: 'tarball' }
  | { kind: 'registry'; host: string; repository: string; version: string }
);

const IN_REGISTRY = /^([a-z0-9][a-z0-9.-]*(?::\d+)?)\/([a-z0-9][\w./-]*)(?::(\w[\w.-]*))?(?:@(sha256:[0-9a-f]{64}))?$/i;

export function parseReference(reference: string): FeatureSource | undefined {
  if (/^\/./.test(reference)) return { kind: 'local', name: reference };
  if (reference.startsWith('https://'))
    return URL.canParse(reference) ? { kind: 'tarball', name: reference } : undefined;
  const [, host, path, tag = 'latest', digest] = IN_REGISTRY.exec(reference) ?? [];
  if (!host || !path || !/[.:]/.test(host)) return undefined;
  const repository = path.toLowerCase();
  return { kind: 'registry', name: `${host.toLowerCase()}/${repository}`, host, repository, version: digest ?? tag };
}

/** What a build is told of each feature. A local one has been sent along, in `directory`. */
export interface FeatureOrder {
  reference: string;
  options: Record<string, string>;
  directory?: string;
}
