import { z } from 'zod';
import { choice } from '../config/choice.ts';
import { AUTONOMY_LEVELS } from '../config/names.ts';
import { LeaError } from '../errors.ts';
import type { AgentName, AttachOptions, ExecOptions, FileOptions, OpenOptions, StartOptions } from './api.ts';

const text = z.string().refine((value) => !value.includes('\0'), 'it holds a NUL');
const name = text.min(1);
const callback = <T>() => z.custom<T>((value) => typeof value === 'function', 'expected a function');
const isIterable = (value: unknown) => Symbol.asyncIterator in Object(value);

const env = z.record(z.string().regex(/^[A-Za-z_]\w*$/), text);

export const path = name;
export const content = z.union([z.string(), z.instanceof(Uint8Array)]);
export const command = z.union([name, z.tuple([name], text)], 'expected a line of bash, or a program and arguments');

// Strict, since a misspelt option would be a protection that is silently missing.
export const openOptions = z
  .strictObject({
    workspace: name,
    config: name,
    backend: name,
    runtime: name,
    autonomy: choice(AUTONOMY_LEVELS),
    shellPath: name,
    allow: z.array(name),
    modelOnly: z.boolean(),
    ask: z.boolean(),
    mount: z.array(name),
    provider: name,
    baseUrl: name,
    onMessage: callback<OpenOptions['onMessage']>(),
  })
  .partial() satisfies z.ZodType<OpenOptions>;

export const taskOptions = openOptions.extend({ from: name.optional() });
export const taskListOptions = openOptions.pick({ workspace: true });
// A list that a filter has emptied must not pass for all the files.
export const applyOptions = z.strictObject({ paths: z.array(path).min(1, 'name one, or leave it out') }).partial();
export const diffOptions = applyOptions.extend({ patch: z.boolean().optional() });
export const dropOptions = z.strictObject({ discard: z.boolean() }).partial();

// A timer of more than 31 bits fires at once.
const limits = z.strictObject({
  timeoutMs: z
    .number()
    .positive()
    .lt(2 ** 31),
  signal: z.instanceof(AbortSignal),
});

export const writeOptions: z.ZodType<FileOptions> = limits.partial();
export const readOptions = limits.extend({ maxBytes: z.int().nonnegative() }).partial();
export const execOptions = limits
  .extend({
    cwd: name,
    env,
    stdin: z.union([content, z.custom<AsyncIterable<string | Uint8Array>>(isIterable)]),
    onStdout: callback<ExecOptions['onStdout']>(),
    onStderr: callback<ExecOptions['onStderr']>(),
    maxOutputBytes: z.int().nonnegative(),
  })
  .partial() satisfies z.ZodType<ExecOptions>;

export const agent: z.ZodType<AgentName> = z
  .string()
  .toLowerCase()
  .regex(/^[a-z0-9-]+$/, 'expected the name of an agent');
export const args = z.array(text);
export const agentOptions = execOptions.extend({ model: name.optional(), effort: name.optional() });

// The kernel keeps each in 16 bits.
const extent = z.int().positive().max(0xffff);
export const size = z.strictObject({ columns: extent, rows: extent });
export const startOptions: z.ZodType<StartOptions> = z.strictObject({ cwd: name, env, terminal: size }).partial();
export const listOptions = z.strictObject({ all: z.boolean() }).partial();
export const runOptions = z.strictObject({ onMessage: callback<OpenOptions['onMessage']>() }).partial();
export const waitOptions = limits.pick({ signal: true }).partial();
export const logOptions = waitOptions.extend({ follow: z.boolean().optional() });
export const attachOptions: z.ZodType<AttachOptions> = z.strictObject({
  onOutput: callback<AttachOptions['onOutput']>(),
  size: size.optional(),
});

export function checked<T>(what: string, schema: z.ZodType<T>, value: unknown): T {
  const { success, data, error } = schema.safeParse(value);
  if (success) return data;
  const problems = error.issues.map((issue) => [...issue.path, issue.message].join(': '));
  throw new LeaError(`Cannot use ${what}: ${problems.join('; ')}.`, "See lea's docs/reference/library.md.", 'usage');
}
