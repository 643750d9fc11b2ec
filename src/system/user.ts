import { userInfo } from 'node:os';
import type { Owner } from './files.ts';

export interface User extends Owner {
  name: string;
}

const UNPRIVILEGED: Owner = { uid: 65532, gid: 65532 };

export function currentUser(): User {
  const name = account()?.username ?? '';
  return {
    uid: process.getuid?.() ?? 0,
    gid: process.getgid?.() ?? 0,
    name: /^[a-z_][\w.-]{0,31}$/i.test(name) ? name : 'lea',
  };
}

/** The home in the user database, which HOME may differ from. */
export function accountHome(): string | undefined {
  return account()?.homedir;
}

/** Who the proxy runs as, and so who owns its files. Never root. */
export function proxyOwner(user: Owner): Owner {
  return user.uid === 0 ? UNPRIVILEGED : { uid: user.uid, gid: user.gid };
}

function account(): { username: string; homedir: string } | undefined {
  try {
    return userInfo();
  } catch {
    // A uid need not be in the user database.
    return undefined;
  }
}

/** The owner to give the proxy's files, when that is not the user. */
export function otherOwner(): Owner | undefined {
  return process.getuid?.() === 0 ? UNPRIVILEGED : undefined;
}
