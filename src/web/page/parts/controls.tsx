import type { ComponentChildren } from 'preact';
import { useId, useState } from 'preact/hooks';
import { plainText } from '../../../policy/text.ts';
import { whole } from '../format.ts';

interface ButtonProps {
  onPress(): void;
  isOff?: boolean;
  children: ComponentChildren;
}

/** Unlike a disabled button, it keeps the focus while it is off. */
export function Button({ onPress, isOff = false, children }: ButtonProps) {
  return (
    <button type="button" aria-disabled={isOff} onClick={() => isOff || onPress()}>
      {children}
    </button>
  );
}

export type Option = [value: string, text: string];

export interface SelectProps {
  label: string;
  value: string;
  options: Option[];
  /** As a row of a form, and not in a toolbar. */
  isRow?: boolean;
  onChoose(value: string): void;
}

export function Select({ label, value, options, isRow = false, onChoose }: SelectProps) {
  const id = useId();
  const parts = (
    <>
      <label for={id}>{label}</label>
      <select id={id} value={value} onChange={({ currentTarget }) => onChoose(currentTarget.value)}>
        {options.map(([one, text]) => (
          <option key={one} value={one}>
            {plainText(text)}
          </option>
        ))}
      </select>
    </>
  );
  return isRow ? <div>{parts}</div> : <span class="field">{parts}</span>;
}

interface ChoiceProps extends Omit<SelectProps, 'options'> {
  options: string[];
  /** What to call the empty choice, if there is one. */
  any?: string;
}

export function Choice({ options, any, ...rest }: ChoiceProps) {
  const named = options.map((option): Option => [option, option]);
  return <Select {...rest} options={any ? [['', any], ...named] : named} />;
}

/** One page of a long list, so that the document stays small, and the buttons that turn it. */
export function usePages<T>(items: T[], size: number, noun: string) {
  const [wanted, setStart] = useState(0);
  const start = wanted < items.length ? wanted : 0;
  const end = Math.min(start + size, items.length);
  const pager = items.length > size && (
    <div class="pager">
      <span class="muted">{`${noun} ${whole(start + 1)} to ${whole(end)} of ${whole(items.length)}`}</span>
      <Button isOff={start === 0} onPress={() => setStart(start - size)}>
        Previous
      </Button>
      <Button isOff={end === items.length} onPress={() => setStart(end)}>
        Next
      </Button>
    </div>
  );
  return { page: items.slice(start, end), pager };
}
