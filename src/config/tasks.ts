import * as z from 'zod';

export const tasksSchema = z.strictObject({
  include: z.array(z.string().regex(/^[^\n\r]+$/, 'expected a path or a pattern, like config/local.json or *.pem')),
  parallel: z.int().min(1),
});

export const TASKS_DEFAULTS: z.infer<typeof tasksSchema> = { include: [], parallel: 8 };
