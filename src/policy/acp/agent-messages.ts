import { posix } from 'node:path';
import * as z from 'zod';
import {
  ACP_VERSION,
  type AgentRequest,
  type EditorRequest,
  fitting,
  type Locate,
  present,
  requestId,
} from './editor-messages.ts';

/*
 * What an agent may say to an editor, in version 1 of the protocol. A member that is not named here is left out, `_meta`
 * above all: editors run commands that they find there.
 */

/** Nothing can be read or made below it. */
const NOWHERE = '/dev/null';

/** The first character of a Markdown image, or of an HTML tag that loads something, which more text may yet complete. */
const IMAGE = /!(?=\[)|<(?=(img|image|video|audio|source|iframe)([\s/\\]|$))/gi;
export const LONGEST_IMAGE_START = '<iframe'.length;

/** An editor would fetch an image from the host, past the proxy. With the space it is a link or text, and code still runs. */
export function withoutImages(markdown: string): string {
  return markdown.replace(IMAGE, '$& ');
}

const id = z.string().max(1_024);
const text = z.string().transform(withoutImages);
const flag = z.boolean().optional().catch(undefined);
/** Of any shape, and only shown. */
const shown = z.unknown().transform((value): unknown => JSON.parse(withoutImages(JSON.stringify(value ?? null))));
const named = { name: text, description: text.nullish() };
const asText = (words: string) => ({ type: 'text' as const, text: words });

/** Whatever names a place becomes words, since an editor would open it on the host. */
const block = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text }),
  z.object({
    type: z.enum(['image', 'audio']),
    data: z.string().refine((data) => !/[^\w+/=-]/.test(data)),
    mimeType: z.string().regex(/^(image\/(png|jpeg|gif|webp)|audio\/[\w.-]+)$/),
  }),
  z.object({ type: z.literal('resource_link'), uri: text }).transform(({ uri }) => asText(uri)),
  z
    .object({ type: z.literal('resource'), resource: z.object({ uri: text, text: text.optional() }) })
    .transform(({ resource }) => asText(resource.text ?? resource.uri)),
]);

const toolContent = z.discriminatedUnion('type', [
  z.object({ type: z.literal('content'), content: block }),
  // Some editors save a diff. No check of its path would hold, as a run can put a link there afterwards.
  z.object({
    type: z.literal('diff'),
    path: text.transform((path) => `${NOWHERE}${posix.resolve('/', path.replaceAll('\\', '/'))}`),
    oldText: z.string().nullish(),
    newText: z.string(),
  }),
  z.object({ type: z.literal('terminal'), terminalId: id }),
]);

/** Colours stay. Another escape sequence could reach the clipboard. */
const output = z.string().transform((data) => data.replace(/(\p{Cc}\[[\d;]*m|[\t\n\r])|\p{Cc}/gu, keepHarmless));

function keepHarmless(_whole: string, kept = ''): string {
  return ['\x1b', '\t', '\n', '\r'].includes(kept.charAt(0)) ? kept : kept.slice(1);
}

/** The display of a command that ran inside. It starts no process. */
const terminalDisplay = z.object({
  terminal_info: z.object({ terminal_id: id }).optional(),
  terminal_output: z.object({ terminal_id: id, data: output }).optional(),
  terminal_output_delta: z.object({ terminal_id: id, data: output }).optional(),
  terminal_exit: z.object({ terminal_id: id, exit_code: z.number().nullish(), signal: text.nullish() }).optional(),
});

const choice = z.object({ value: id, ...named });
const option = { id, ...named, category: id.nullish() };
const configOptions = fitting(
  z.discriminatedUnion('type', [
    z.object({ ...option, type: z.literal('boolean'), currentValue: z.boolean() }),
    z.object({
      ...option,
      type: z.literal('select'),
      currentValue: id,
      options: z.array(choice).or(z.array(z.object({ group: id, name: text, options: z.array(choice) }))),
    }),
  ]),
);

const initialized = z
  .object({
    protocolVersion: z.literal(ACP_VERSION),
    agentInfo: z.object({ name: text, title: text.nullish(), version: text }).nullish(),
    agentCapabilities: z
      .object({
        loadSession: flag,
        promptCapabilities: z.object({ image: flag, audio: flag, embeddedContext: flag }).optional(),
        sessionCapabilities: z
          .object({ list: present, resume: present, close: present, delete: present, title: present })
          .optional(),
      })
      .optional(),
  })
  // A way to log in is a command for the host to run, a page for it to open or a key for the sandbox to hold.
  .transform((result) => ({ ...result, authMethods: [] }));

export const agentError = z.object({ code: z.int(), message: text, data: shown.optional() });

/** A path that the editor may show, as `locate` gives it. */
function located(locate: Locate) {
  return z.string().transform(locate).pipe(z.string());
}

/** The result of each request that an editor may make. */
export function agentResults(locate: Locate): Record<EditorRequest, z.ZodType> {
  const modes = z.object({ currentModeId: id, availableModes: z.array(z.object({ id, ...named })) });
  const opened = z.object({ modes: modes.nullish(), configOptions: configOptions.nullish() });
  const listed = z.object({ sessionId: id, cwd: located(locate), title: text.nullish(), updatedAt: text.nullish() });
  const nothing = z.object({});
  return {
    initialize: initialized,
    'session/new': opened.extend({ sessionId: id }),
    'session/load': opened,
    'session/resume': opened,
    'session/list': z.object({ sessions: fitting(listed), nextCursor: z.string().nullish() }),
    'session/prompt': z.object({ stopReason: id }),
    'session/set_mode': nothing,
    'session/set_config_option': z.object({ configOptions }),
    'session/set_title': z.object({ title: text }),
    'session/close': nothing,
    'session/delete': nothing,
  };
}

/** The parameters of each method. */
export function agentMethods(locate: Locate) {
  const toolCall = {
    toolCallId: id,
    title: text.nullish(),
    name: text.nullish(),
    kind: id.nullish(),
    status: id.nullish(),
    content: fitting(toolContent).nullish(),
    locations: fitting(z.object({ path: located(locate), line: z.int().nullish() })).nullish(),
    rawInput: shown.optional(),
    rawOutput: shown.optional(),
    _meta: terminalDisplay.optional().catch(undefined),
  };
  const kind = <const Name extends string, Shape extends z.ZodRawShape>(names: Name[], shape: Shape) =>
    z.object({ sessionUpdate: z.literal(names), ...shape });
  const command = z.object({ name: text, description: text, input: z.object({ hint: text }).nullish() });
  const cost = z.object({ amount: z.number(), currency: text });
  const update = z.discriminatedUnion('sessionUpdate', [
    kind(['user_message_chunk', 'agent_message_chunk', 'agent_thought_chunk'], { content: block }),
    kind(['tool_call', 'tool_call_update'], toolCall),
    kind(['plan'], { entries: z.array(z.object({ content: text, priority: id, status: id })) }),
    kind(['available_commands_update'], { availableCommands: fitting(command) }),
    kind(['current_mode_update'], { currentModeId: id }),
    kind(['config_option_update'], { configOptions }),
    kind(['session_info_update'], { title: text.nullish(), updatedAt: text.nullish() }),
    kind(['usage_update'], { used: z.number(), size: z.number(), cost: cost.nullish() }),
  ]);
  const requests: Record<AgentRequest, z.ZodType> = {
    'session/request_permission': z.object({
      sessionId: id,
      toolCall: z.object(toolCall),
      options: z.array(z.object({ optionId: id, name: text, kind: id })),
    }),
    // The other mode has the host open a URL.
    'elicitation/create': z.object({
      mode: z.literal('form'),
      sessionId: id,
      toolCallId: id.nullish(),
      message: text,
      requestedSchema: shown,
    }),
  };
  return { requests, update: z.object({ sessionId: id, update }), cancel: z.object({ requestId }) };
}

export type SessionUpdate = z.infer<ReturnType<typeof agentMethods>['update']>;
