// The generated parts of docs/reference/settings.md.
import { stringify } from 'yaml';
import * as z from 'zod';
import { DESCRIPTIONS, type Description } from '../../src/config/descriptions.ts';
import { DEFAULTS, settingsSchema } from '../../src/config/schema.ts';
import { isTree, valueAt } from '../../src/config/tree.ts';
import { VARIABLES } from '../../src/config/variables.ts';
import { anchorOf, blocks, code, codes, fenced, table } from './markdown.ts';

type Schema = z.core.JSONSchema.JSONSchema;

const GENERAL = 'General';
/** A longer default stands below its table. */
const WIDEST_DEFAULT = 40;

export function settingRegions(): Record<string, string> {
  const schema = z.toJSONSchema(settingsSchema, { unrepresentable: 'any' });
  const settings = Object.entries(DESCRIPTIONS).map(([key, description]) => describe(schema, key, description));
  const sections = [...new Set(settings.map(({ section }) => section))];
  const parts = sections.flatMap((name) => {
    const members = settings.filter(({ section }) => section === name);
    const rows = members.map(({ row }) => row);
    return [
      `### ${name}`,
      table(['Key', 'Type', 'Default', 'Variable', 'Meaning'], rows),
      ...members.map(({ below }) => below),
    ];
  });
  return { settings: blocks(sections.map((name) => `[${name}](#${anchorOf(name)})`).join(', '), ...parts) };
}

function describe(root: Schema, key: string, description: Description) {
  const path = key.split('.');
  const { meaning, otherwise } =
    typeof description === 'string' ? { meaning: description, otherwise: undefined } : description;
  const value = defaultAt(path);
  const inline = stringify(value, { flow: true, flowCollectionPadding: false, lineWidth: 0 })?.trim() ?? '';
  const isLong = inline.length > WIDEST_DEFAULT;
  const shown = value === undefined || value === null ? '' : isLong ? 'Below' : code(inline);
  const variables = Object.keys(VARIABLES).filter((name) => VARIABLES[name] === key);
  const types = new Set(schemasAt(root, path).flatMap(typesOf));
  return {
    section: path.length > 1 ? `${path[0]}` : GENERAL,
    row: [code(key), [...types].join(' or '), otherwise ?? shown, codes(variables), meaning],
    below: isLong
      ? blocks(
          `The default of ${code(key)}:`,
          fenced('yaml', [stringify(value, { flow: true, lineWidth: 0 }).trim()].map(wrapped)),
        )
      : '',
  };
}

/** For `NAME`, the default that the first of those names has. */
function defaultAt(path: string[]): unknown {
  const named = valueAt(DEFAULTS, path.slice(0, 1));
  const [first = ''] = isTree(named) ? Object.keys(named) : [];
  return valueAt(
    DEFAULTS,
    path.map((part) => (part === 'NAME' ? first : part)),
  );
}

/** Several, where `NAME` stands for several members. */
function schemasAt(schema: unknown, [part, ...rest]: string[]): Schema[] {
  if (!isTree(schema)) return [];
  if (part === undefined) return [schema];
  const { properties = {}, additionalProperties }: Schema = schema;
  const members = part === 'NAME' ? [...Object.values(properties), additionalProperties] : [properties[part]];
  return members.flatMap((member) => schemasAt(member, rest));
}

function typesOf(schema: Schema): string[] {
  if (schema.anyOf) return schema.anyOf.flatMap(typesOf);
  if (schema.not) return [];
  // A long choice, such as that of the providers, has a table of its own.
  if (schema.enum) return [schema.enum.length > 6 ? 'string' : codes(schema.enum.map(String))];
  // A custom check has no type here. Those of the settings take either.
  return [schema.type ?? ['number', 'string']].flat().flatMap((type) => {
    if (type === 'null') return [];
    if (type === 'object') return 'map';
    if (type !== 'array') return type;
    const choices = schemasAt(schema.items, []).flatMap((item) => (item.enum ? typesOf(item) : []));
    return choices.length > 0 ? `list of ${choices}` : 'list';
  });
}

function wrapped(line: string): string {
  return line.replace(/(.{1,100})(?: |$)/g, '$1\n  ').trimEnd();
}
