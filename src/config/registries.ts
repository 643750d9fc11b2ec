import * as z from 'zod';

export const REGISTRY_TOOLS = ['npm', 'yarn', 'pip', 'uv', 'cargo'] as const;
export type RegistryTool = (typeof REGISTRY_TOOLS)[number];

/** The name of the registry that takes the public one's place. */
export const DEFAULT_REGISTRY = 'default';

const PLAIN = { pattern: /^[a-z0-9][\w-]*$/i, expected: 'default, or a name of letters, digits and dashes' };
const NAMES: Record<RegistryTool, typeof PLAIN> = {
  npm: { pattern: /^(default|@[\w~.-]+)$/, expected: 'default, or a scope like "@acme"' },
  yarn: { pattern: /^(@[\w~.-]+|[a-z0-9][\w-]*)$/i, expected: 'default, a scope like "@acme", or a name' },
  pip: PLAIN,
  uv: { ...PLAIN, pattern: /^[a-z0-9][\w.-]*$/i },
  cargo: PLAIN,
};

export function isRegistryName(tool: RegistryTool, name: string): boolean {
  return NAMES[tool].pattern.test(name);
}

/** A registry's address, without the mark that cargo puts before an index that is no git repository. */
export function registryUrl(text: string): URL | undefined {
  const plain = text.replace(/^sparse\+/, '');
  return /^https?:\/\/\S+$/i.test(plain) && URL.canParse(plain) ? new URL(plain) : undefined;
}

/** The sandbox reads these addresses, so none may hold a login. */
function isHarmless(text: string): boolean {
  const url = registryUrl(text);
  return url !== undefined && !(url.username || url.password || url.search || url.hash);
}

const registriesOf = (tool: RegistryTool) =>
  z.record(
    z.string().refine((name) => isRegistryName(tool, name)),
    z.string().refine(isHarmless, 'expected https://HOST[/PATH], with no login or query; a service holds the login'),
    { error: ({ code }) => (code === 'invalid_key' ? `expected ${NAMES[tool].expected}` : undefined) },
  );

export const registriesSchema = z.strictObject({
  npm: registriesOf('npm'),
  yarn: registriesOf('yarn'),
  pip: registriesOf('pip'),
  uv: registriesOf('uv'),
  cargo: registriesOf('cargo'),
});

/** For each tool, the addresses of its registries by their names. */
export type Registries = z.infer<typeof registriesSchema>;

export const REGISTRIES_DEFAULTS: Registries = { npm: {}, yarn: {}, pip: {}, uv: {}, cargo: {} };
