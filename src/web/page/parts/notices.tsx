import { type ComponentChildren, createContext } from 'preact';
import { useContext, useRef, useState } from 'preact/hooks';
import type { Done, Failure } from '../../api.ts';
import type { Result } from '../client.ts';
import { Button } from './controls.tsx';
import { Problem, Prose } from './text.tsx';

type Notice = { doing: string } | { failure: Failure } | { text: string; warnings: string[] };

/** Shows a notice, and gives what replaces or removes it. */
type Notifier = (notice: Notice) => (next?: Notice) => void;

const SHOWN_MS = 8_000;
const Notify = createContext<Notifier>(() => () => {});

export const useNotify = () => useContext(Notify);

/** Does something, which is shown as pending, and then as done or failed. With `ownsFailure`, the caller shows that. */
export function useAction({ ownsFailure = false } = {}) {
  const notify = useNotify();
  const [isBusy, setBusy] = useState(false);
  const dismissLast = useRef(() => {});
  async function act<T extends Done>(
    doing: string,
    start: () => Promise<Result<T>>,
    done: string | ((value: T) => string),
  ): Promise<Result<T>> {
    setBusy(true);
    // Trying again is as good as dismissing how the last try went.
    dismissLast.current();
    const replace = notify({ doing });
    const result = await start();
    setBusy(false);
    dismissLast.current = () => replace();
    if (result.failure) replace(ownsFailure ? undefined : { failure: result.failure });
    else replace({ text: typeof done === 'string' ? done : done(result.value), warnings: result.value.warnings });
    return result;
  }
  return { act, isBusy };
}

/**
 * Notices float, so they move nothing, and the page scrolls out from under them. None takes another's place. A failure or
 * a warning stays until it is dismissed.
 */
export function Notices({ children }: { children: ComponentChildren }) {
  const [notices, setNotices] = useState(new Map<number, Notice>());
  const count = useRef(0);
  const put = (id: number, notice?: Notice) => {
    setNotices((old) => new Map(notice ? [...old, [id, notice]] : [...old].filter(([other]) => other !== id)));
    if (notice && 'text' in notice && notice.warnings.length === 0) setTimeout(() => put(id), SHOWN_MS);
  };
  const [notify] = useState(
    (): Notifier => (notice) => {
      const id = ++count.current;
      put(id, notice);
      return (next) => put(id, next);
    },
  );
  return (
    <Notify.Provider value={notify}>
      {children}
      <div role="status" class="notices">
        {[...notices].map(([id, notice]) => (
          <div key={id} class="notice" aria-busy={'doing' in notice}>
            <Words notice={notice} />
            {!('doing' in notice) && <Button onPress={() => put(id)}>Dismiss</Button>}
          </div>
        ))}
      </div>
    </Notify.Provider>
  );
}

function Words({ notice }: { notice: Notice }) {
  if ('failure' in notice) return <Problem failure={notice.failure} />;
  if ('doing' in notice) return <Prose text={`${notice.doing}…`} />;
  return <Prose hasLines text={[notice.text, ...notice.warnings.map((one) => `Warning: ${one}`)].join('\n')} />;
}
