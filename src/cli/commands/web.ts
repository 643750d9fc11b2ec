import { createInterface } from 'node:readline';
import { type Command, Option } from 'commander';
import { LeaError } from '../../errors.ts';
import { parsePort } from '../../policy/hosts.ts';
import { openInBrowser } from '../../web/browser.ts';
import { serveWeb } from '../../web/server.ts';
import { currentCaller } from '../caller.ts';
import { define, optionsOf } from '../grammar.ts';
import { print } from '../output.ts';
import { wantsTerminal } from '../terminal.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'web',
    summary: 'see and steer every sandbox in a browser',
    options: [
      new Option('--port <number>', 'the port on 127.0.0.1, or 0 for any').default('8414'),
      new Option('--open', 'open the page in your browser'),
    ],
    examples: ['lea web --open', 'lea web --port 9000'],
  }).action((_options, self) => web(optionsOf(self)));
}

/** The server keeps it running until it is interrupted. */
async function web(options: { port: string; open?: boolean }): Promise<void> {
  const port = options.port === '0' ? 0 : parsePort(options.port);
  if (port === undefined) throw new LeaError(`${options.port} is not a port.`, 'Give --port a number.', 'usage');
  const caller = currentCaller();
  const server = await serveWeb(caller, port);
  print(server.newLink());
  if (options.open && !openInBrowser(caller, server.newLink()))
    caller.report.warn('no browser was found; open the link');
  if (!wantsTerminal(true)) return;
  caller.report.note('the link works once. Enter prints another, and Ctrl-C stops');
  createInterface({ input: process.stdin, terminal: false }).on('line', () => print(server.newLink()));
}
