// The least that a CONNECT proxy could be on Node's sockets: it checks nothing and logs nothing. It ends with its stdin.
import { lookup } from 'node:dns/promises';
import { connect, createServer } from 'node:net';
import { createInterface } from 'node:readline';

const OPTIONS = { allowHalfOpen: true, noDelay: true };

function carry(from, to) {
  from.on('data', (chunk) => to.write(chunk)).on('end', () => to.end());
  from.on('error', () => to.destroy());
}

function serve(client, far) {
  client.once('data', () => {
    const upstream = connect(far, () => client.write('HTTP/1.1 200 Connection established\r\n\r\n'));
    carry(client, upstream);
    carry(upstream, client);
  });
}

createInterface(process.stdin)
  .on('close', () => process.exit())
  .on('line', async (line) => {
    const { target, port } = JSON.parse(line);
    const far = { ...OPTIONS, host: (await lookup(target.host, 4)).address, port: target.port };
    createServer(OPTIONS, (client) => serve(client, far)).listen({ port, backlog: 4096 }, () => console.log(port));
  });
