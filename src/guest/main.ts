import { messageOf } from '../errors.ts';
import { INSIDE } from '../policy/inside.ts';
import { HOOK_REFUSES } from '../protocol/hook.ts';
import { overNetwork } from './proxy-link.ts';

/** A run or a tool call waits for most of these, so each loads only its own code. */
async function perform([task, subject = '', detail = '']: string[]): Promise<unknown> {
  switch (task) {
    case 'reside':
    case 'reside-in-pod':
      await (await import('./guest.ts')).runGuest(subject || undefined, task === 'reside-in-pod');
      // Its listeners would keep it alive.
      return process.exit(0);
    case 'seed':
      return (await import('./seed.ts')).plant(INSIDE.home, JSON.parse(process.env.LEA_SEED ?? '[]'));
    case 'hook': {
      const objection = await (await import('./hook.ts')).objectionTo(process.stdin, overNetwork, subject);
      if (objection !== undefined) process.stderr.write(`lea refused this call. ${objection}\n`);
      // Its deadline would keep it alive.
      return process.exit(objection === undefined ? 0 : HOOK_REFUSES);
    }
    case 'ssh':
      return (await import('./ssh.ts')).connectSsh(subject, Number(detail));
    case 'has-dns':
      return void process.stdout.write(String(await (await import('./trial.ts')).hasDns()));
    case 'trial':
      return void process.stdout.write(JSON.stringify(await (await import('./trial.ts')).attempt(JSON.parse(subject))));
    default:
      throw new Error(`unknown task ${task}`);
  }
}

// A task that is left waiting for nothing has not succeeded.
process.exitCode = 1;
perform(process.argv.slice(2)).then(
  () => {
    process.exitCode = 0;
  },
  (error) => process.stderr.write(`${messageOf(error).replace(/^(?!lea )/, 'lea: ')}\n`),
);
