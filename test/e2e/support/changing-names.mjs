// The name server to which the testbed delegates changing.example. It runs on the far side until its stdin ends.
// Each name leads to the given addresses by turns, from the one whose place in the list is the name's first character.
import { createSocket } from 'node:dgram';
import packet from 'dns-packet';

const PORT = 5353;
const addresses = process.argv.slice(2);
const lookups = new Map();

function answer({ type, name }) {
  if (type !== 'A') return [];
  const earlier = lookups.get(name) ?? 0;
  lookups.set(name, earlier + 1);
  return { type, name, ttl: 0, data: addresses[(Number(name[0]) + earlier) % addresses.length] };
}

const socket = createSocket('udp4', (message, { port, address }) => {
  const { id, questions } = packet.decode(message);
  const flags = packet.AUTHORITATIVE_ANSWER | packet.RECURSION_AVAILABLE;
  const answers = questions.flatMap(answer);
  socket.send(packet.encode({ type: 'response', id, flags, questions, answers }), port, address);
});
// Another run of the suite may hold the port, and this one takes over when that ends.
const bind = () => socket.bind(PORT, '127.0.0.1');
socket.on('error', () => setTimeout(bind, 200));
bind();
process.stdin.on('end', () => process.exit()).resume();
