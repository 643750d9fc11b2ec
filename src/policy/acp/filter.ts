import * as z from 'zod';
import { isObject, parseJson } from '../api/json.ts';
import { plainText } from '../text.ts';
import {
  agentError,
  agentMethods,
  agentResults,
  LONGEST_IMAGE_START,
  type SessionUpdate,
  withoutImages,
} from './agent-messages.ts';
import {
  type AgentRequest,
  EDITOR_RESULTS,
  type EditorRequest,
  editorMethods,
  type Locate,
  requestId,
} from './editor-messages.ts';

const CODES = { invalid: -32600, noMethod: -32601, badParams: -32602, internal: -32603, login: -32000 };
const ACTS_ON_HOST = /^(fs|terminal|mcp)\//;
const MAX_OPEN_REQUESTS = 64;
const MAX_OPEN_TEXTS = 1_000;

const envelope = z.object({
  id: requestId.optional(),
  method: z.string().max(256).optional(),
  params: z.unknown().optional(),
  result: z.unknown().optional(),
  error: z.unknown().optional(),
});
type Envelope = z.infer<typeof envelope>;
type Id = z.infer<typeof requestId>;

export interface AcpScope {
  agent: string;
  workspace: string;
  /** The host's files are then not the ones that the agent works on. */
  isTask: boolean;
  locate: Locate;
}

/** What comes of one line. The messages are made anew, so no byte of the line itself crosses. */
export interface Crossing {
  toAgent?: object;
  toEditor?: object;
  note?: string;
  warning?: string;
  /** The session in which the user has just spoken. */
  prompted?: string;
}

/** Decides what crosses between an editor and a hostile agent. All that it remembers is what is still open. */
export class AcpFilter {
  readonly #scope: AcpScope;
  readonly #editor: ReturnType<typeof editorMethods>;
  readonly #agent: ReturnType<typeof agentMethods>;
  readonly #results: ReturnType<typeof agentResults>;
  readonly #editorWaits = new Map<Id, EditorRequest>();
  readonly #agentWaits = new Map<Id, AgentRequest>();
  /** The ends of the streamed texts that the next chunk could make an image of. */
  readonly #openTexts = new Map<string, string>();

  constructor(scope: AcpScope) {
    this.#scope = scope;
    this.#editor = editorMethods(scope.locate);
    this.#agent = agentMethods(scope.isTask ? () => undefined : scope.locate);
    this.#results = agentResults(scope.locate);
  }

  fromEditor(line: string): Crossing {
    const message = read(envelope, parseJson(line));
    if (!message) return { toEditor: failure(null, CODES.invalid, 'lea takes one JSON-RPC message a line.') };
    const { id, method, params = {} } = message;
    if (method === undefined) return id === undefined ? {} : this.#editorAnswers(id, message);
    if (id !== undefined) return this.#editorAsks(id, method, params);
    const passed =
      isIn(this.#editor.notifications, method) && read<unknown>(this.#editor.notifications[method], params);
    return passed ? { toAgent: call(method, passed) } : {};
  }

  fromAgent(line: string): Crossing {
    const message = read(envelope, parseJson(line));
    if (!message) return { note: 'dropped output of the agent that is no message of the protocol' };
    const { id, method, params } = message;
    if (method === undefined) return id === undefined ? {} : this.#agentAnswers(id, message);
    if (id !== undefined) return this.#agentAsks(id, method, params);
    const update = method === 'session/update' && read(this.#agent.update, params);
    if (update) return { toEditor: call(method, this.#joined(update)) };
    const cancel = method === '$/cancel_request' && read(this.#agent.cancel, params);
    return cancel && this.#agentWaits.has(cancel.requestId) ? { toEditor: call(method, cancel) } : {};
  }

  /** Answers all that the editor waits for, once the agent cannot. */
  abandon(why: string): object[] {
    const answers = [...this.#editorWaits.keys()].map((id) => failure(id, CODES.internal, withoutImages(why)));
    this.#editorWaits.clear();
    return answers;
  }

  /** lea's own words, in a session's conversation. They may quote names that a run has chosen. */
  say(sessionId: string, lines: string[]): object {
    const quoted = lines
      .flatMap((line) => `lea: ${line}`.split('\n'))
      .map((line) => `    ${withoutImages(plainText(line))}`);
    const content = { type: 'text' as const, text: `\n\n${quoted.join('\n')}\n\n` };
    return call('session/update', { sessionId, update: { sessionUpdate: 'agent_message_chunk', content } });
  }

  #editorAsks(id: Id, method: string, params: unknown): Crossing {
    const { requests } = this.#editor;
    const { workspace, locate } = this.#scope;
    const refuse = (code: number, why: string) => ({ toEditor: failure(id, code, why) });
    if (!isIn(requests, method)) return refuse(CODES.noMethod, `lea does not pass ${method} to the agent.`);
    const passed = read<{ cwd?: unknown; sessionId?: string } | object>(requests[method], params);
    if (!isObject(passed) || !isObject(params)) return refuse(CODES.badParams, `lea cannot read this ${method}.`);
    if (method !== 'session/list' && typeof passed.cwd === 'string' && locate(passed.cwd) === undefined) {
      const fix = "Give lea acp the project's directory with --workspace, in the editor's settings.";
      return refuse(CODES.badParams, `${passed.cwd} is outside ${workspace}, which this sandbox works on. ${fix}`);
    }
    this.#editorWaits.set(id, method);
    const hasServers = Array.isArray(params.mcpServers) && params.mcpServers.length > 0;
    return {
      toAgent: { ...call(method, passed), id },
      ...(hasServers && { note: "the editor's MCP servers are left out; the agent has those of its own settings" }),
      ...(method === 'session/prompt' && { prompted: String(passed.sessionId) }),
    };
  }

  #agentAsks(id: Id, method: string, params: unknown): Crossing {
    const { requests } = this.#agent;
    const refuse = (code: number, why: string) => ({
      toAgent: failure(id, code, `lea does not pass this to the editor: ${why}.`),
      warning: `refused the agent's ${plainText(method)}: ${why}`,
    });
    if (ACTS_ON_HOST.test(method)) return refuse(CODES.noMethod, 'it would act outside the sandbox');
    // Agents try their own extensions on every editor, which is no news.
    if (!isIn(requests, method)) return { toAgent: failure(id, CODES.noMethod, 'lea does not know this method.') };
    const passed = read(requests[method], params);
    if (!passed) return refuse(CODES.badParams, 'it is not a question for the user');
    if (this.#agentWaits.has(id)) return refuse(CODES.invalid, 'its id is in use');
    if (this.#agentWaits.size >= MAX_OPEN_REQUESTS) return refuse(CODES.invalid, `${MAX_OPEN_REQUESTS} are open`);
    this.#agentWaits.set(id, method);
    return { toEditor: { ...call(method, passed), id } };
  }

  #editorAnswers(id: Id, { result }: Envelope): Crossing {
    const method = this.#agentWaits.get(id);
    if (!method) return {};
    this.#agentWaits.delete(id);
    const passed = read<unknown>(EDITOR_RESULTS[method], result);
    // The editor's own error may tell of the host.
    return { toAgent: passed ? success(id, passed) : failure(id, CODES.internal, 'The editor gave no answer.') };
  }

  #agentAnswers(id: Id, { result, error }: Envelope): Crossing {
    const method = this.#editorWaits.get(id);
    if (!method) return {};
    this.#editorWaits.delete(id);
    const passed = error === undefined && read(this.#results[method], result ?? {});
    if (passed) return { toEditor: success(id, passed) };
    const unread = { code: CODES.internal, message: `lea cannot read the agent's answer to ${method}.` };
    const said = read(agentError, error) ?? unread;
    if (said.code !== CODES.login) return { toEditor: { jsonrpc: '2.0', id, error: said } };
    const fix = `Store a key with lea key set, or log in from a terminal with lea ${this.#scope.agent}.`;
    return { toEditor: failure(id, CODES.internal, `${said.message}\n${fix}`) };
  }

  /** An editor joins chunks before it renders them. */
  #joined(notification: SessionUpdate): SessionUpdate {
    const { sessionId, update } = notification;
    if (!('content' in update) || !isObject(update.content) || update.content.type !== 'text') return notification;
    let { text } = update.content;
    if (text === '') return notification;
    const key = `${update.sessionUpdate} ${sessionId}`;
    const before = this.#openTexts.get(key) ?? '';
    this.#openTexts.delete(key);
    if (withoutImages(before + text) !== before + text) text = ` ${text}`;
    const [open] = /!$|<[a-z]*$/i.exec((before + text).slice(-LONGEST_IMAGE_START)) ?? [];
    if (open && this.#openTexts.size >= MAX_OPEN_TEXTS) text = `${text} `;
    else if (open) this.#openTexts.set(key, open);
    return { sessionId, update: { ...update, content: { type: 'text', text } } } as SessionUpdate;
  }
}

function isIn<Table extends object>(table: Table, name: string): name is string & keyof Table {
  return Object.hasOwn(table, name);
}

/** Undefined for what does not fit, or is nested too deeply to copy. */
function read<T>(schema: z.ZodType<T>, value: unknown): T | undefined {
  try {
    return schema.safeParse(value).data;
  } catch {
    return undefined;
  }
}

function call(method: string, params: unknown): object {
  return { jsonrpc: '2.0', method, params };
}

function success(id: Id, result: unknown): object {
  return { jsonrpc: '2.0', id, result };
}

function failure(id: Id | null, code: number, message: string): object {
  return { jsonrpc: '2.0', id, error: { code, message } };
}
