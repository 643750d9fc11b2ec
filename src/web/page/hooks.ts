import { useEffect, useRef, useState } from 'preact/hooks';
import type { Methods } from '../api.ts';
import { type Answer, call, link, type Result } from './client.ts';

/** Calls a method, and again when its parameters or `epoch` change, or a lost connection is back. The last result stays until the next has come. */
export function useQuery<Name extends keyof Methods>(
  name: Name,
  parameters: Parameters<Methods[Name]>[0],
  epoch: unknown = 0,
) {
  const [round, setRound] = useState(0);
  const [last, setLast] = useState<{ key: string; result: Result<Answer<Name>> }>();
  useEffect(() => link.on('welcome', () => setRound((old) => old + 1)), []);
  const key = JSON.stringify([name, parameters, epoch, round]);
  useEffect(() => {
    let isWanted = true;
    void call(name, parameters).then((result) => isWanted && setLast({ key, result }));
    return () => {
      isWanted = false;
    };
  }, [key]);
  return {
    value: last?.result.value,
    failure: last?.result.failure,
    isBusy: last?.key !== key,
    reload: () => setRound((old) => old + 1),
  };
}

export function useNow(everyMs: number): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return now;
}

export function useIsScrolled(pixels: number): boolean {
  const [isScrolled, setScrolled] = useState(false);
  useEffect(() => {
    const follow = () => setScrolled(scrollY > pixels);
    addEventListener('scroll', follow);
    return () => removeEventListener('scroll', follow);
  }, [pixels]);
  return isScrolled;
}

/** A list that stands still while the pointer or the keyboard's focus is in the element that gets `area`. */
export function useHeld<T>(latest: T[], whileHeld: (shown: T[]) => T[] = (shown) => shown) {
  const [hasPointer, setPointer] = useState(false);
  const [hasFocus, setFocus] = useState(false);
  const shown = useRef(latest);
  const isHeld = (hasPointer || hasFocus) && shown.current.length > 0;
  shown.current = isHeld ? whileHeld(shown.current) : latest;
  const area = {
    onPointerEnter: () => setPointer(true),
    onPointerLeave: () => setPointer(false),
    // A click also leaves the focus behind, and that must not hold the list for good.
    onFocusIn: ({ target }: FocusEvent) => setFocus(target instanceof Element && target.matches(':focus-visible')),
    onFocusOut: ({ currentTarget, relatedTarget }: FocusEvent) => {
      if (!(currentTarget as Node).contains(relatedTarget as Node | null)) setFocus(false);
    },
  };
  return { shown: shown.current, isHeld, area };
}
