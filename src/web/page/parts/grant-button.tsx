import type { ComponentChildren } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { useNotify } from './notices.tsx';

interface GrantProps {
  onPress(): void;
  isOff: boolean;
  isPrimary?: boolean;
  label?: string;
  children: ComponentChildren;
}

const SETTLE_MS = 500;
const LOOK_MS = 100;
const MOVED = {
  cause: 'That button had only just moved there, so nothing was done.',
  fix: 'Read it, and click again.',
};

/** A sandbox decides when rows come and go. A click on a button that has just arrived was meant for something else. */
export function GrantButton({ onPress, isOff, isPrimary, label, children }: GrantProps) {
  const notify = useNotify();
  const button = useRef<HTMLButtonElement>(null);
  const rest = useRef({ top: Number.NaN, label, since: 0 });
  function restedMs(): number {
    const top = button.current?.offsetTop ?? 0;
    if (top !== rest.current.top || label !== rest.current.label)
      rest.current = { top, label, since: performance.now() };
    return performance.now() - rest.current.since;
  }
  useLayoutEffect(() => void restedMs());
  // It also moves without being drawn again, and a move that was noticed late would seem new.
  useEffect(() => {
    const timer = setInterval(restedMs, LOOK_MS);
    return () => clearInterval(timer);
  }, [label]);
  function click({ detail: clicks }: MouseEvent): void {
    if (isOff) return;
    // The keyboard's focus moves along with its button.
    if (clicks > 0 && restedMs() < SETTLE_MS) notify({ failure: MOVED });
    else onPress();
  }
  const look = isPrimary ? 'primary' : undefined;
  return (
    <button ref={button} type="button" class={look} aria-label={label} aria-disabled={isOff} onClick={click}>
      {children}
    </button>
  );
}
