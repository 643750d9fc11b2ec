import { lineage } from '../../system/names.ts';
import { isId, isRefName, type Refs, targetOf } from './ref-files.ts';

/** One ref on which the sides differ. A value is undefined where there is no such ref. */
export interface Move {
  name: string;
  host: string | undefined;
  own: string | undefined;
  /** `clash`: the user's wins, and the sandbox's must be kept. */
  way: 'in' | 'out' | 'clash';
  /** Of a clash. */
  why?: string;
}

export interface RefRules {
  /** The HEADs of the checkouts in the workspace. */
  heads: string[];
  /** The branches that other checkouts have out. */
  taken: Set<string>;
  remotes: string[];
  idBytes: number;
  ignoresCase: boolean;
}

/** These belong to one checkout or to lea, or are carried as a list. */
const APART = /^refs\/(lea\/|bisect\/|worktree\/|rewritten\/|stash$)/;

export function isHead(name: string): boolean {
  return !name.startsWith('refs/');
}

/** Decides each ref by which side has left the base. */
export function planRefs(base: Refs, hostRefs: Refs, ownRefs: Refs, rules: RefRules): Move[] {
  const moves: Move[] = [];
  for (const name of new Set([...hostRefs.keys(), ...ownRefs.keys()])) {
    const [was, host, own] = [base.get(name), hostRefs.get(name), ownRefs.get(name)];
    const isCarried = isHead(name) || (isRefName(name) && !APART.test(name));
    if (host === own || !isCarried || !(isId(host) || targetOf(host) || (host === undefined && !isHead(name))))
      continue;
    const move = { name, host, own };
    if (isHead(name) && !rules.heads.includes(name)) moves.push({ ...move, way: 'in' });
    else if (!mayComeOut(move, hostRefs, rules)) {
      if (host !== was) moves.push({ ...move, way: 'in' });
    } else if (host !== was) {
      const isAtStake = own !== was && isId(own) && !name.startsWith('refs/remotes/');
      moves.push(isAtStake ? { ...move, way: 'clash', why: 'you changed it too' } : { ...move, way: 'in' });
    } else if (rules.taken.has(isHead(name) ? (targetOf(own) ?? '') : name)) {
      moves.push({ ...move, way: 'clash', why: 'another checkout has that branch out' });
    } else moves.push({ ...move, way: 'out' });
  }
  return withoutNameClashes(moves, hostRefs, rules);
}

function mayComeOut({ name, host, own }: Omit<Move, 'way'>, hostRefs: Refs, { remotes, idBytes }: RefRules): boolean {
  const isOwnId = isId(own) && own.length === 2 * idBytes;
  if (isHead(name)) {
    const target = targetOf(own) ?? '';
    return isOwnId || (isRefName(target) && target.startsWith('refs/heads/') && !targetOf(hostRefs.get(target)));
  }
  const isShared =
    /^refs\/(heads|tags|notes)\//.test(name) || remotes.some((remote) => name.startsWith(`refs/remotes/${remote}/`));
  // A symbolic ref would be a way to move another.
  return isShared && (isOwnId || own === undefined) && !targetOf(host);
}

/** `a` and `a/b` cannot both be refs, nor can `a` and `A` where the file system ignores case. */
function withoutNameClashes(moves: Move[], hostRefs: Refs, { ignoresCase }: RefRules): Move[] {
  if (!moves.some(({ way }) => way === 'out')) return moves;
  const fold = (name: string) => (ignoresCase ? name.normalize('NFC').toLowerCase() : name);
  const going = new Set(moves.filter(({ way, own }) => way === 'out' && own === undefined).map(({ name }) => name));
  const staying = new Set([...hostRefs.keys()].filter((name) => !going.has(name)).map(fold));
  const directories = new Set([...staying].flatMap((name) => lineage(name).slice(1)));
  const folded = new Set([...hostRefs.keys()].map(fold));
  const isInTheWay = (name: string) =>
    !hostRefs.has(name) &&
    (folded.has(fold(name)) || directories.has(fold(name)) || lineage(fold(name)).some((above) => staying.has(above)));
  return moves.map((move) => {
    const name = isHead(move.name) ? targetOf(move.own) : move.name;
    return move.way === 'out' && name && isInTheWay(name)
      ? { ...move, way: 'clash', why: 'a ref of yours has that name' }
      : move;
  });
}

/** As the user would name it. */
export function labelOf(name: string): string {
  if (isHead(name)) return name === 'HEAD' ? name : `HEAD of worktree ${name.split('/')[1]}`;
  return name.replace(/^refs\/heads\//, 'branch ').replace(/^refs\/tags\//, 'tag ');
}
