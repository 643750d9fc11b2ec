import { Duplex } from 'node:stream';
import { sharedFiles } from '../../protocol/layout.ts';
import type { Engine } from './engine.ts';
import { FrameReader } from './frames.ts';

const JOIN = `const socket = net.connect(process.argv[1]);
  process.stdin.pipe(socket).on('close', () => process.stdout.write('', () => process.exit())).pipe(process.stdout)`;

/** A stream to the proxy's bridge socket. It goes through the engine, since a socket does not cross into a VM. */
export async function dialProxy(engine: Engine, container: string): Promise<Duplex> {
  const Cmd = ['node', '--eval', JOIN, sharedFiles('.').bridgeSocket];
  const { stream } = await engine.startExec(container, { Cmd, AttachStdin: true, AttachStdout: true });
  const joined = new Duplex({
    read: () => void stream.resume(),
    write: (chunk, _encoding, done) => void stream.write(chunk, done),
    destroy: (error, done) => {
      stream.destroy();
      done(error);
    },
  });
  const reader = new FrameReader();
  stream.on('data', (chunk: Buffer) => {
    for (const { data } of reader.read(chunk)) if (!joined.push(data)) stream.pause();
  });
  for (const event of ['end', 'error']) stream.on(event, () => joined.destroy());
  return joined;
}
