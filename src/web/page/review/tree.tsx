import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { plainText } from '../../../policy/text.ts';
import type { ListedFile } from '../../review/types.ts';
import { whole } from '../format.ts';
import { Button } from '../parts/controls.tsx';
import { Code } from '../parts/text.tsx';
import { openRows, type TreeRow } from './tree-rows.ts';

const PAGE = 150;
const DEEPEST = 6;

interface TreeProps {
  files: ListedFile[];
  rows: TreeRow[];
  open: number | undefined;
  onOpen(index: number): void;
  /** Missing where nothing can be done with a choice. */
  ticked: Set<number> | undefined;
  onTick(files: number[], isTicked: boolean): void;
}

export function Tree({ files, rows: all, open, onOpen, ticked, onTick }: TreeProps) {
  const [closed, setClosed] = useState(new Set<string>());
  const [wanted, setStart] = useState(0);
  const list = useRef<HTMLUListElement>(null);
  const rows = useMemo(() => openRows(all, closed), [all, closed]);
  const start = wanted < rows.length ? wanted : 0;
  const end = Math.min(start + PAGE, rows.length);
  useEffect(() => {
    const at = rows.findIndex(({ key }) => key === String(open));
    if (at >= 0) setStart(at - (at % PAGE));
  }, [open, all]);
  useEffect(() => {
    const [box, row] = [list.current, list.current?.querySelector<HTMLElement>('[aria-current]')];
    const top = row?.offsetTop ?? 0;
    if (box && (top < box.scrollTop || top > box.scrollTop + box.clientHeight - 30)) box.scrollTop = top - 30;
  }, [open, start]);
  const toggle = (key: string) =>
    setClosed(new Set(closed.has(key) ? [...closed].filter((one) => one !== key) : [...closed, key]));
  return (
    <>
      <ul ref={list} class="tree" aria-label="Files">
        {rows.slice(start, end).map(({ key, name, depth, files: within, isFolder }) => {
          const [index = 0] = within;
          const count = within.filter((one) => ticked?.has(one)).length;
          const status = files[index]?.renamedFrom === undefined ? files[index]?.status : 'renamed';
          return (
            <li
              key={key}
              data-depth={Math.min(depth, DEEPEST)}
              aria-current={key === String(open) ? 'true' : undefined}
            >
              {ticked && (
                <input
                  type="checkbox"
                  aria-label={`Choose ${plainText(isFolder ? name : (files[index]?.path ?? name))}`}
                  checked={count === within.length}
                  indeterminate={count > 0 && count < within.length}
                  onChange={() => onTick(within, count < within.length)}
                />
              )}
              {isFolder ? (
                <button type="button" aria-expanded={!closed.has(key)} onClick={() => toggle(key)}>
                  {key.startsWith('/') ? <Code text={name} /> : <span class="badge warn">{name}</span>}
                  <span class="muted">{whole(within.length)}</span>
                </button>
              ) : (
                <button type="button" onClick={() => onOpen(index)}>
                  <Code text={name} />
                  <span class={`status ${status}`} role="img" aria-label={status} title={status}>
                    {status?.charAt(0).toUpperCase()}
                  </span>
                </button>
              )}
            </li>
          );
        })}
      </ul>
      {rows.length > PAGE && (
        <div class="pager">
          <span class="muted">{`Rows ${whole(start + 1)} to ${whole(end)} of ${whole(rows.length)}`}</span>
          <Button isOff={start === 0} onPress={() => setStart(start - PAGE)}>
            Previous rows
          </Button>
          <Button isOff={end === rows.length} onPress={() => setStart(end)}>
            Next rows
          </Button>
        </div>
      )}
    </>
  );
}
