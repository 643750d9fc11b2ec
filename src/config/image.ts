import * as z from 'zod';
import { parseReference } from '../policy/features.ts';
import { choice } from './choice.ts';
import { TOOLCHAIN_NAMES } from './names.ts';

/** As apt and dnf spell them, with an architecture or apt's `=version`. Never an option, a path or a pattern. */
export const PACKAGE_NAME = /^[a-z0-9][\w+.-]*(:\w+)?(=[\w.+:~-]+)?$/i;

const hostPath = z.string().regex(/^~?\//, 'expected a path that starts with / or ~/');
const value = z.union([z.string(), z.number(), z.boolean()], 'expected a value');
const isFeature = (reference: string) => /^~\/./.test(reference) || parseReference(reference) !== undefined;

export const imageSchema = z.strictObject({
  base: z.string().regex(/^\w[\w./:@-]*$/, 'expected the name of an image'),
  packages: z.array(z.string().regex(PACKAGE_NAME, 'expected the name of a system package')),
  toolchains: z.array(choice(TOOLCHAIN_NAMES)),
  dockerfile: hostPath.nullable(),
  context: hostPath.nullable(),
  args: z.record(z.string().regex(/^[a-z_][\w.-]*$/i, 'expected the name of an argument'), value),
  target: z
    .string()
    .regex(/^[a-z][\w.-]*$/i, 'expected the name of a stage')
    .nullable(),
  /** Text in place of the options is the option `version`, as in devcontainer.json. */
  features: z.record(
    z.string().refine(isFeature),
    z.union([z.record(z.string(), value), z.string(), z.null()], 'expected options, like { version: "1.24" }'),
    {
      error: ({ code }) =>
        code === 'invalid_key'
          ? 'expected a reference like ghcr.io/devcontainers/features/go:1, an https URL, or a path that starts with / or ~/'
          : undefined,
    },
  ),
});

export const IMAGE_DEFAULTS: z.infer<typeof imageSchema> = {
  base: 'node:24-trixie-slim',
  packages: [],
  toolchains: [],
  dockerfile: null,
  context: null,
  args: {},
  target: null,
  features: {},
};
