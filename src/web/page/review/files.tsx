import { useEffect, useMemo, useState } from 'preact/hooks';
import { plainText } from '../../../policy/text.ts';
import type { Intent, Listing } from '../../review/types.ts';
import { useAddress } from '../address.ts';
import { counted, whole } from '../format.ts';
import { Button } from '../parts/controls.tsx';
import { Code, Empty } from '../parts/text.tsx';
import { File } from './file.tsx';
import { Tree } from './tree.tsx';
import { treeRows } from './tree-rows.ts';

interface FilesProps {
  listing: Listing;
  onIntent(action: Intent['action'], files: number[] | undefined): void;
}

/** A listing's tree, its open file, and what can be done with those that are ticked, or else with all. */
export function Files({ listing: { id, files, task, against, run }, onIntent }: FilesProps) {
  const { choices, choose } = useAddress();
  const { file: named, held, filter = '', layout } = choices;
  const [ticked, setTicked] = useState(new Set<number>());
  const [picked, setPicked] = useState(-1);
  const rows = useMemo(() => treeRows(files, filter), [files, filter]);
  const order = useMemo(() => rows.flatMap((row) => (row.isFolder ? [] : row.files)), [rows]);
  const names = useMemo(() => files.map(({ path }) => addressable(path)), [files]);
  // A path may be listed as it is changed, and again for each version that is held.
  const matches = [picked, ...files.keys()].filter((index) => names[index] === named);
  // What is held is the workspace's, and may be another task's.
  const first = (task ? order.find((index) => !files[index]?.heldIn) : undefined) ?? order[0];
  const open = named === undefined ? first : (matches.find((index) => !files[index]?.heldIn === !held) ?? matches[0]);
  const file = files[open ?? -1];
  const at = order.indexOf(open ?? -1);
  useEffect(() => {
    if (named === undefined && open !== undefined) show(open, true);
  }, [named, open]);
  function show(index: number | undefined, replace = false): void {
    setPicked(index ?? -1);
    choose({ file: names[index ?? -1], held: files[index ?? -1]?.heldIn && 'yes' }, { replace });
  }
  function tick(some: number[], isTicked: boolean): void {
    const next = new Set(ticked);
    for (const index of some) next[isTicked ? 'add' : 'delete'](index);
    setTicked(next);
  }
  const action = (name: Intent['action'], verb: string, isHeld: boolean) => {
    const all = [...files.keys()].filter((index) => !!files[index]?.heldIn === isHeld);
    const chosen = all.filter((index) => ticked.has(index));
    const isAll = ticked.size === 0;
    const label = isAll
      ? `${verb} all${isHeld ? ' held' : ''}`
      : `${verb} ${counted(chosen.length, isHeld ? 'held file' : 'file')}`;
    return (
      all.length > 0 && (
        <Button isOff={!isAll && chosen.length === 0} onPress={() => onIntent(name, isAll ? undefined : chosen)}>
          {`${label}…`}
        </Button>
      )
    );
  };
  const steps = (
    <span class="buttons">
      <Button isOff={at <= 0} onPress={() => show(order[at - 1])}>
        Previous file
      </Button>
      <Button isOff={at === order.length - 1} onPress={() => show(order[at + 1])}>
        Next file
      </Button>
    </span>
  );
  return (
    <>
      <div class="toolbar review-tools">
        <label class="field wide">
          Filter
          <input
            type="search"
            spellcheck={false}
            value={filter}
            onInput={({ currentTarget }) => choose({ filter: currentTarget.value }, { replace: true })}
          />
        </label>
        <label class="field">
          <input
            type="checkbox"
            checked={layout === 'split'}
            onChange={() => choose({ layout: layout === 'split' ? undefined : 'split' })}
          />
          Side by side
        </label>
        <span class="buttons">
          {action('accept', 'Accept', true)}
          {task && !against && action('apply', 'Apply', false)}
          {run && action('undo', 'Undo', false)}
        </span>
      </div>
      <div class="review">
        <div>
          {order.length < files.length && (
            <p class="remark muted">{`${whole(order.length)} of ${counted(files.length, 'file')}`}</p>
          )}
          <Tree
            files={files}
            rows={rows}
            open={open}
            onOpen={show}
            ticked={against ? undefined : ticked}
            onTick={tick}
          />
        </div>
        {file && open !== undefined ? (
          <File listing={id} index={open} file={file} isSplit={layout === 'split'} tools={steps} />
        ) : (
          <Empty>
            {named === undefined ? (
              'No path has that in it.'
            ) : (
              <>
                <Code text={named} /> is not among these changes.
              </>
            )}
          </Empty>
        )}
      </div>
    </>
  );
}

/** An address cannot hold the bytes of a name that is not UTF-8. */
function addressable(path: string): string {
  return path.replace(/\p{Cs}/gu, plainText);
}
