import { type ChildProcess, fork } from 'node:child_process';
import { LeaError } from '../../errors.ts';
import type { Caller } from '../../sandbox/target.ts';
import { BUILD, installed } from '../../system/installation.ts';
import type { Reply, Request, ReviewMethods } from './types.ts';

/**
 * The process that reviews for lea web. A large diff or apply works for seconds without a break, and the emergency stop
 * must not wait for that. It is started when first needed, and ends with lea web.
 */
export class ReviewProcess {
  readonly #caller: Caller;
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  #child: ChildProcess | undefined;
  #count = 0;

  constructor(caller: Caller) {
    this.#caller = caller;
  }

  async call<Name extends keyof ReviewMethods>(
    name: Name,
    parameters: Parameters<ReviewMethods[Name]>[0],
  ): Promise<ReturnType<ReviewMethods[Name]>> {
    const request: Request = { id: ++this.#count, build: BUILD, paths: this.#caller.paths, name, parameters };
    const { value, failure } = await new Promise<Reply>((resolve) => {
      this.#waiting.set(request.id, resolve);
      this.#child ??= this.#start();
      this.#child.send(request);
    });
    this.#waiting.delete(request.id);
    if (failure) throw new LeaError(failure.cause, failure.fix);
    return value as ReturnType<ReviewMethods[Name]>;
  }

  #start(): ChildProcess {
    const { env } = this.#caller;
    const child = fork(installed('dist/review.cjs'), {
      cwd: '/',
      env,
      execArgv: [],
      stdio: ['ignore', 'ignore', 2, 'ipc'],
    });
    const end = () => {
      if (this.#child !== child) return;
      this.#child = undefined;
      const failure = {
        cause: 'The process that reads and applies changes has ended.',
        fix: 'Compare again. An apply or an undo that was cut short is finished by doing it again.',
      };
      for (const [id, resolve] of this.#waiting) resolve({ id, failure });
    };
    child.on('message', (reply: Reply) => this.#waiting.get(reply.id)?.(reply));
    child.on('error', end).on('exit', end).unref();
    child.channel?.unref();
    return child;
  }
}
