import { plainText } from '../../../policy/text.ts';
import type { Section } from '../../review/types.ts';
import { whole } from '../format.ts';
import { usePages } from '../parts/controls.tsx';
import { Code } from '../parts/text.tsx';

/** Warnings are open from the start, and with `isOpen` all are. */
export function Sections({ sections, isOpen = false }: { sections: Section[]; isOpen?: boolean }) {
  return sections.map((section, at) => <One key={at} section={section} isOpen={isOpen || section.isWarning} />);
}

function One({ section: { title, isWarning, lines }, isOpen }: { section: Section; isOpen: boolean }) {
  const { page, pager } = usePages(lines, 50, 'Lines');
  return (
    <details class={isWarning ? 'section warn' : 'section'} open={isOpen}>
      <summary>{`${plainText(title)} (${whole(lines.length)})`}</summary>
      <ul>
        {page.map((line, at) => (
          <li key={at}>
            <Code text={line} most={line.length} />
          </li>
        ))}
      </ul>
      {pager}
    </details>
  );
}
