import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import { readTextFile } from '../../config/text-file.ts';
import { parseYaml } from '../../config/yaml-document.ts';
import { LeaError } from '../../errors.ts';
import { plainText, some } from '../../policy/text.ts';

const text = z.string().nullish();
const texts = z.array(z.string()).nullish();

const pluginSchema = z.object({
  apiVersion: z.string(),
  command: z.string().min(1),
  args: texts,
  env: z.array(z.object({ name: z.string(), value: z.string() })).nullish(),
  provideClusterInfo: z.boolean().nullish(),
});

const clusterSchema = z.object({
  server: z.url({ protocol: /^https?$/ }),
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': z.boolean().nullish(),
  'tls-server-name': text,
  'proxy-url': text,
  extensions: z.array(z.object({ name: z.string(), extension: z.unknown() })).nullish(),
});

const userSchema = z.object({
  token: text,
  tokenFile: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  username: text,
  password: text,
  as: text,
  'as-uid': text,
  'as-groups': texts,
  exec: pluginSchema.nullish(),
  'auth-provider': z.object({ name: z.string(), config: z.object({ 'id-token': text }).nullish() }).nullish(),
});

const contextSchema = z.object({ cluster: z.string(), user: text, namespace: text });

// Only the entries in use are looked into, so a fault in another stops nothing.
const entries = z.array(z.looseObject({ name: z.coerce.string() })).nullish();
const fileSchema = z.object({ 'current-context': text, contexts: entries, clusters: entries, users: entries });

export type Plugin = z.infer<typeof pluginSchema>;
export type ClusterEntry = z.infer<typeof clusterSchema>;
export type UserEntry = z.infer<typeof userSchema>;
type File = z.infer<typeof fileSchema> & { path: string };

/** One context of a kubeconfig. Its paths are absolute. */
export interface Context {
  name: string;
  namespace: string | undefined;
  cluster: ClusterEntry;
  user: UserEntry;
}

export const CHECK_KUBECONFIG = 'Correct the kubeconfig. To see it: kubectl config view';

/** As kubectl merges them: a missing file is passed over, and the first to give a name or a current context wins. */
export function readContext(paths: string[], wanted: string | null): Context {
  const files = paths.flatMap((path) => readFile(path) ?? []);
  if (files.length === 0) {
    const fix = 'Log in to your cluster as you would for kubectl, or name its kubeconfig in KUBECONFIG.';
    throw new LeaError(`There is no kubeconfig at ${some(paths)}.`, fix);
  }
  const name = wanted ?? files.map((file) => file['current-context']).find(Boolean);
  const known = [...new Set(files.flatMap(({ contexts }) => contexts?.map((entry) => entry.name) ?? []))];
  if (!name || !known.includes(name)) {
    throw new LeaError(
      name ? `The kubeconfig has no context "${plainText(name)}".` : 'The kubeconfig has no current context.',
      known.length > 0 ? `Set kubernetes.context to one of: ${some(known)}.` : CHECK_KUBECONFIG,
    );
  }
  const context = entryOf(files, 'context', name, contextSchema);
  return {
    name,
    namespace: context.namespace || undefined,
    cluster: entryOf(files, 'cluster', context.cluster, clusterSchema),
    user: context.user ? entryOf(files, 'user', context.user, userSchema) : {},
  };
}

/** The files that a context names, apart from its plugin. */
export function filesOf({ cluster, user }: Context): string[] {
  const paths = [cluster['certificate-authority'], user['client-certificate'], user['client-key'], user.tokenFile];
  return paths.flatMap((path) => path || []);
}

function readFile(path: string): File | undefined {
  const content = readTextFile(path);
  if (content === undefined) return undefined;
  return { path, ...parse(fileSchema, parseYaml(path, content).content ?? {}, path) };
}

function entryOf<T>(files: File[], kind: 'context' | 'cluster' | 'user', name: string, schema: z.ZodType<T>): T {
  const what = `${kind} "${plainText(name)}"`;
  for (const file of files) {
    const entry = file[`${kind}s`]?.find((one) => one.name === name);
    if (entry) return anchored(parse(schema, entry[kind] ?? {}, `${file.path}, ${what}`), dirname(file.path));
  }
  throw new LeaError(`The kubeconfig has no ${what}.`, CHECK_KUBECONFIG);
}

/** A relative path starts at the file that has it. A command with no slash is looked for on PATH. */
function anchored<T>(entry: T, directory: string): T {
  const fields = entry as ClusterEntry & UserEntry;
  for (const key of ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'] as const) {
    if (fields[key]) fields[key] = resolve(directory, fields[key]);
  }
  if (fields.exec?.command.includes('/')) fields.exec.command = resolve(directory, fields.exec.command);
  return entry;
}

function parse<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const field = result.error.issues[0]?.path.join('.');
  throw new LeaError(
    `${where}: ${field ? `${field} is missing or wrong` : 'expected "key: value" lines'}.`,
    CHECK_KUBECONFIG,
  );
}
