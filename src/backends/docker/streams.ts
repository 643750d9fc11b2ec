import type { Duplex } from 'node:stream';
import { sharedFiles } from '../../protocol/layout.ts';
import { joinStreams } from '../../system/splice.ts';
import type { Engine } from './engine.ts';
import { FrameReader } from './frames.ts';

const JOIN = `const socket = net.connect(process.argv[1]);
  process.stdin.pipe(socket).on('close', () => process.stdout.write('', () => process.exit())).pipe(process.stdout)`;
const ANSWER_MS = 10_000;
const ANSWER_CHARACTERS = 100;

/** The stdin and stdout of a process, out of the engine's connection to it. */
export function stdioOf(connection: Duplex, onStderr: (chunk: Buffer) => void = () => {}): Duplex {
  const reader = new FrameReader();
  return joinStreams(connection, connection, (chunk) =>
    reader.read(chunk).flatMap(({ stream, data }) => {
      if (stream === 'stdout') return [data];
      onStderr(data);
      return [];
    }),
  );
}

/** A stream to the proxy's bridge socket. It goes through the engine, since a socket does not cross into a VM. */
export async function dialProxy(engine: Engine, container: string): Promise<Duplex> {
  const Cmd = ['node', '--eval', JOIN, sharedFiles('.').bridgeSocket];
  return stdioOf(await engine.startExec(container, { Cmd, AttachStdin: true, AttachStdout: true }));
}

/** The start of what a program prints in a container. */
export async function askContainer(engine: Engine, container: string, Cmd: string[]): Promise<string> {
  const stdio = stdioOf(await engine.startExec(container, { Cmd, AttachStdout: true }));
  // The sandbox can stop the program or write in its place, and must not hold the host up by that.
  const deadline = setTimeout(() => stdio.destroy(), ANSWER_MS);
  let said = '';
  stdio.on('data', (chunk) => {
    said = `${said}${chunk}`.slice(0, ANSWER_CHARACTERS);
  });
  await new Promise((resolve) => stdio.once('close', resolve));
  clearTimeout(deadline);
  return said;
}
