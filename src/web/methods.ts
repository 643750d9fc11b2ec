import type { Context, Handlers } from './method.ts';
import { controls } from './methods/controls.ts';
import { panels } from './methods/panels.ts';
import { review } from './methods/review.ts';
import { tasks } from './methods/tasks.ts';
import { terminal } from './methods/terminal.ts';

/** All that the page can do. Each calls what the command of that name calls. */
export function createMethods(context: Context): Handlers {
  return {
    ...controls(context),
    ...panels(context),
    ...review(context),
    ...tasks(context),
    ...terminal(context),
  };
}
