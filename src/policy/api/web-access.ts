import { isObject, type JsonObject, parseUnambiguous } from './json.ts';

/** Something that a request asks the provider to do on the internet, where lea's allowlist does not hold. */
export interface WebAccess {
  kind: 'fetch' | 'search';
  what: string;
}

const SEARCH_TOOL =
  /^((openrouter:)?websearch|googlesearch|googlemaps|browsersearch|xsearch|enterprisewebsearch|\w+aisearch|builtinfunction)/;
/** The client runs these, or they reach no host. Providers keep adding tools, so any other may fetch. */
const HARMLESS_TOOLS = [
  /^(function|custom|namespace|(local)?shell|computer(use(preview)?)?|programmatictoolcalling)$/,
  /^(openrouter:)?(applypatch|toolsearch|datetime|imagegeneration)$/,
  /^(bash|texteditor|memory|wait|advisor|computer|(computer|browser)toolset)\d{8}$/,
  /^toolsearchtool(regex|bm25)\d*$/,
  // The last two are judged by what they hold.
  /^(functiondeclarations|toolspec|cachepoint|systemtool|enabledtools)$/,
];
const GEMINI_FETCH = /^(urlcontext|codeexecution)$/;
/** Groq's and OpenRouter's, which open pages with no tool in the request. */
const BROWSING_MODEL = /^\W*((groq\/)?compound|openrouter\/fusion)\b/i;
const TOOL_LISTS = ['tools', 'enabledtools'];
const SEARCH_OPTIONS = ['websearchoptions', 'searchparameters'];
// A cloud reads these with the user's own rights, or calls another server.
const CLOUD_SOURCES = [
  's3location',
  's3uri',
  'gcsuri',
  'storageuri',
  'externalapi',
  'vertexaisearch',
  'vertexragstore',
];
const LOCATIONS = ['imageurl', 'videourl', 'audiourl', 'documenturl', 'fileurl', 'fileuri', 'filedata'];
/** Only a member with one of these names can ask for any. */
export const TELLING_NAMES = new Set([
  ...TOOL_LISTS,
  ...SEARCH_OPTIONS,
  ...LOCATIONS,
  ...CLOUD_SOURCES,
  'systemtool',
  'invokemodel',
  'mcpservers',
  'source',
  'plugins',
  'model',
  'models',
]);
// These hold schemas and the arguments and results of the agent's own tools, where any name can occur.
const OPAQUE =
  /^((input|output|response|parameters)?(json)?schema|parameters|properties|inputexamples|args|arguments|response|metadata|tooluse|json)$/;
const SEARCH_COMMAND = /^(\w+_query|finance|weather|sports|time|response_length)$/;
const PAGE_COMMAND = /^(open|click|find|screenshot)$/;
const MOST_REMEMBERED = 1_000;

/** The web access asked for in a request of any shape. Providers copy each other's fields, so all are looked for in each. */
export function findWebAccess(body: JsonObject): WebAccess[] {
  const found: WebAccess[] = [];
  const known = new Map<string, string | null>();
  for (const pending: unknown[] = [body]; pending.length > 0; ) {
    const node = pending.pop();
    if (Array.isArray(node)) for (const item of node) pending.push(item);
    if (!isObject(node)) continue;
    for (const spelt of Object.keys(node)) {
      const name = meaningOf(spelt, known);
      const value = node[spelt];
      if (name === null || value === null) continue;
      if (name === 'input' && node !== body && textOf(node.type).endsWith('tool_use')) continue;
      const kind = TELLING_NAMES.has(name) ? accessIn(name, value) : undefined;
      if (kind) found.push({ kind, what: name === 'model' ? `the model ${textOf(value)}` : spelt });
      if (TOOL_LISTS.includes(name)) for (const tool of listOf(value)) found.push(...accessOfTool(tool));
      // The client names the variables of a stored prompt, so none of those names is opaque.
      if (typeof value === 'object') pending.push(name === 'variables' ? Object.values(value) : value);
    }
  }
  return found;
}

/** Codex's search call opens a page by its URL, or by the id of an earlier result. Only the id names no new place. */
export function webAccessOfSearch({ commands }: JsonObject): WebAccess {
  if (!isObject(commands)) return { kind: 'fetch', what: 'a search without commands' };
  const isResult = (page: unknown) =>
    isObject(page) && typeof page.ref_id === 'string' && /^turn\w+$/.test(page.ref_id);
  const fetching = Object.keys(commands).find(
    (name) => !SEARCH_COMMAND.test(name) && !(PAGE_COMMAND.test(name) && listOf(commands[name]).every(isResult)),
  );
  return fetching ? { kind: 'fetch', what: `the command ${fetching}` } : { kind: 'search', what: 'the call' };
}

/** Folds a member's name, or gives null for an opaque one. A long conversation repeats a dozen thousands of times. */
function meaningOf(spelt: string, known: Map<string, string | null>): string | null {
  const remembered = known.get(spelt);
  if (remembered !== undefined) return remembered;
  const name = fold(spelt);
  const meaning = OPAQUE.test(name) ? null : name;
  if (known.size < MOST_REMEMBERED) known.set(spelt, meaning);
  return meaning;
}

function accessIn(name: string, value: unknown): WebAccess['kind'] | undefined {
  if (CLOUD_SOURCES.includes(name)) return 'fetch';
  if (name === 'systemtool') return textOf(membersNamed(value, 'name')) === 'nova_grounding' ? 'search' : 'fetch';
  if (name === 'invokemodel') return accessInWrapped(value);
  if (name === 'mcpservers') return listOf(value).length > 0 ? 'fetch' : undefined;
  if (name === 'source') return membersNamed(value, 'type').includes('url') ? 'fetch' : undefined;
  if (LOCATIONS.includes(name)) return [value, ...membersNamed(value, 'url')].some(isRemote) ? 'fetch' : undefined;
  if (name === 'plugins' && listOf(value).length > 0) {
    return listOf(value).every((plugin) => isObject(plugin) && plugin.id === 'web') ? 'search' : 'fetch';
  }
  if (name === 'model' || name === 'models') return accessOfModels(listOf(value).map(textOf));
  return SEARCH_OPTIONS.includes(name) ? 'search' : undefined;
}

function accessOfModels(models: string[]): WebAccess['kind'] | undefined {
  if (models.some((model) => BROWSING_MODEL.test(model))) return 'fetch';
  return models.some((model) => model.includes(':online')) ? 'search' : undefined;
}

/** Bedrock counts the tokens of a whole request that is wrapped in base64. */
function accessInWrapped(wrapper: unknown): WebAccess['kind'] | undefined {
  const request = parseUnambiguous(Buffer.from(textOf(membersNamed(wrapper, 'body')), 'base64').toString());
  const kinds = request ? findWebAccess(request).map(({ kind }) => kind) : ['fetch'];
  return (['fetch', 'search'] as const).find((kind) => kinds.includes(kind));
}

function accessOfTool(tool: unknown): WebAccess[] {
  const types = typesOf(tool).filter((one) => one && !HARMLESS_TOOLS.some((pattern) => pattern.test(fold(one))));
  const fetching = types.find((one) => !SEARCH_TOOL.test(fold(one)));
  return types.length > 0 ? [{ kind: fetching ? 'fetch' : 'search', what: `the tool ${fetching ?? types[0]}` }] : [];
}

/** Most APIs give a tool a `type`, and one with only a name is the client's own. Gemini and Bedrock tell by a member. */
function typesOf(tool: unknown): string[] {
  if (!isObject(tool)) return [textOf(tool)];
  const isHosted = (place: unknown) => /^container/.test(textOf(membersNamed(place, 'type')));
  if (membersNamed(tool, 'environment').some(isHosted)) return ['code_execution'];
  const members = Object.keys(tool).filter((member) => tool[member] !== null);
  if (!members.some((member) => ['type', 'name', 'function'].includes(fold(member)))) return members;
  // A gateway to Gemini may look at both.
  const geminis = members.filter((member) => SEARCH_TOOL.test(fold(member)) || GEMINI_FETCH.test(fold(member)));
  return [...membersNamed(tool, 'type').map(textOf), ...geminis];
}

/** Inline data is a `data:` URL or bare base64, which has no colon. */
function isRemote(value: unknown): boolean {
  return typeof value === 'string' && !value.startsWith('data:') && /[:.]/.test(value);
}

function membersNamed(value: unknown, name: string): unknown[] {
  return isObject(value) ? Object.keys(value).flatMap((key) => (fold(key) === name ? [value[key]] : [])) : [];
}

/** The strings in a value or a list. `String` would throw at an object with a member named `toString`. */
function textOf(value: unknown): string {
  if (typeof value === 'string') return value;
  return listOf(value)
    .flat()
    .filter((item) => typeof item === 'string')
    .join();
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [value];
}

/** Google takes snake case and camel case alike, and Go's parser ignores case. */
function fold(name: string): string {
  return name.toUpperCase().toLowerCase().replaceAll('_', '');
}
