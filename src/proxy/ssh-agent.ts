import type { Duplex } from 'node:stream';
import { AgentConversation } from '../policy/ssh/agent.ts';
import { Identity, sshStrings } from '../policy/ssh/keys.ts';
import { SSH_KEY } from '../protocol/policy.ts';
import type { ProxyContext } from './context.ts';

const MAX_MESSAGE_BYTES = 64 * 1024;

/** Speaks the SSH agent protocol to one client in the sandbox. */
export async function serveSshAgent(context: ProxyContext, client: Duplex): Promise<void> {
  const conversation = new AgentConversation();
  let received = Buffer.alloc(0);
  for await (const chunk of client) {
    received = Buffer.concat([received, chunk]);
    while (received.length >= 4 && received.length >= 4 + received.readUInt32BE()) {
      const end = 4 + received.readUInt32BE();
      const { secrets, hostKeys } = context.policy();
      const identity = secrets[SSH_KEY] === undefined ? undefined : new Identity(secrets[SSH_KEY]);
      const { reply, signedFor } = conversation.answer(received.subarray(4, end), identity, hostKeys);
      if (signedFor) context.record({ type: 'ssh', action: 'sign in' }, { allowed: true, rule: signedFor });
      received = received.subarray(end);
      client.write(sshStrings(reply));
    }
    if (received.length + client.writableLength > MAX_MESSAGE_BYTES) return;
  }
}
