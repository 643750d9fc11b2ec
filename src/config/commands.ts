import * as z from 'zod';
import { textOr } from './choice.ts';

export const commandsSchema = z.strictObject({
  allow: z.array(textOr(['default']).regex(/^\S+$/, 'expected the name of a command, or default')),
  approved: z.array(z.string().min(1)),
  maxPerHour: z.int().nonnegative().nullable(),
});

export const COMMANDS_DEFAULTS: z.infer<typeof commandsSchema> = { allow: ['default'], approved: [], maxPerHour: null };
