import { isTable, type Table } from '../../protocol/seed.ts';
import { isReference, namesSecret, redact, redactArguments } from './redact.ts';

export interface Omission {
  what: string;
  why: string;
}

export interface Cleaned {
  value: Table;
  omissions: Omission[];
}

/** Why a member of a document stays behind, if it does. `path` ends with its name. */
export type Rule = (path: string[], value: unknown) => string | undefined;

export const SECRET = 'may be a secret';
export const CREDENTIALS = 'fetches or redirects credentials';
export const SET_BY_LEA = "would override the sandbox's own";

const SERVER_LISTS = ['mcpServers', 'mcp_servers'];
const REDIRECTING =
  /^(ANTHROPIC_(?!.*MODEL)|OPENAI_|AWS_|CLOUD_ML_|CLAUDE_CODE_(USE|SKIP|CLIENT|OAUTH)_|CLAUDE_SECURESTORAGE_)|HEADERS$/;
const SANDBOX_OWN =
  /^(HOME|PATH|TMPDIR|LEA_.*|.*_PROXY|CLAUDE_CONFIG_DIR|CODEX_HOME|ANTHROPIC_MODEL|CLAUDE_CODE_EFFORT_LEVEL|NODE_EXTRA_CA_CERTS|SSL_CERT_.*)$/i;
const DESCRIPTIVE = /(^|_)(DIR|PATH|FILE|ROOT|URL|HOST|PORT|REGION|ENV|MODE|LEVEL|DEBUG|TIMEOUT)$/i;

/** A document without what `rule` refuses, and without secrets. */
export function clean(document: Table, rule: Rule = () => undefined): Cleaned {
  const omissions: Omission[] = [];
  const omit = (path: string[], why: string) => omissions.push({ what: path.map(redact).join('.'), why });

  const cleanTable = (table: Table, parent: string[]): Table => {
    const members = Object.entries(table).flatMap(([name, value]) => {
      const path = [...parent, name];
      const why = rule(path, value) ?? commonRule(path, value);
      if (why !== undefined) omit(path, why);
      return why === undefined ? [[name, cleanValue(value, path)]] : [];
    });
    return Object.fromEntries(members);
  };
  const cleanValue = (value: unknown, path: string[]): unknown => {
    if (isTable(value)) return cleanTable(value, path);
    if (Array.isArray(value) && !value.every(isText)) return value.map((item) => cleanValue(item, path));
    const redacted = Array.isArray(value) ? redactArguments(value) : isText(value) ? redact(value) : value;
    if (JSON.stringify(redacted) !== JSON.stringify(value)) omit(path, 'in part: it may hold a secret');
    return redacted;
  };
  return { value: cleanTable(document, []), omissions };
}

function commonRule(path: string[], value: unknown): string | undefined {
  const [name = '', parent = ''] = [...path].reverse();
  if (/headers_?helper$/i.test(name)) return CREDENTIALS;
  if (parent === 'env' || parent === 'set') {
    const isForServer = path.some((part) => SERVER_LISTS.includes(part));
    return isForServer ? serverVariableRule(name, String(value)) : variableRule(name, String(value));
  }
  // Codex's env_http_headers names variables, and holds no value.
  if (!isText(value) || isReference(value) || parent === 'env_http_headers') return undefined;
  return namesSecret(name) || parent === 'headers' || parent === 'http_headers' ? SECRET : undefined;
}

function variableRule(name: string, value: string): string | undefined {
  if ((namesSecret(name) && !/^\d{1,6}$/.test(value)) || redact(value) !== value) return SECRET;
  if (REDIRECTING.test(name)) return CREDENTIALS;
  return SANDBOX_OWN.test(name) ? SET_BY_LEA : undefined;
}

/** A server's variables are mostly its keys, under any name, so one must show that it is harmless. */
function serverVariableRule(name: string, value: string): string | undefined {
  if (isReference(value)) return undefined;
  const isHarmless = DESCRIPTIVE.test(name) || /^(true|false|0|1)$/.test(value);
  return isHarmless ? variableRule(name, value) : SECRET;
}

function isText(value: unknown): value is string {
  return typeof value === 'string';
}
