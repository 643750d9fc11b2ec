import {
  type DocumentNode,
  type FieldNode,
  Kind,
  type OperationDefinitionNode,
  parse,
  print,
  type SelectionSetNode,
  visit,
} from 'graphql/language/index.js';
import { valueFromASTUntyped } from 'graphql/utilities/valueFromASTUntyped.js';
import * as z from 'zod';
import { type Refusal, refuse, type Verdict } from '../verdict.ts';
import { type Access, checkSignedIn } from './access.ts';
import { checkMutation, checkQuery, type FieldVerdict, isAboutTheApi } from './graphql-fields.ts';
import { follow, type Reach } from './graphql-links.ts';
import type { Subject } from './subjects.ts';

const MAX_TOKENS = 20_000;
const MAX_OPERATIONS = 16;

const requestSchema = z.object({
  query: z.string(),
  variables: z.record(z.string(), z.unknown()).nullish(),
  operationName: z.string().nullish(),
});

/** Judges every operation, whichever is to run. The body to send is printed from what was judged. */
export function decideGraphql(text: string, access: Access): Verdict<{ body: string; subjects: Subject[] }> {
  try {
    const request = requestSchema.parse(JSON.parse(text));
    const document = parse(request.query, { maxTokens: MAX_TOKENS, noLocation: true });
    const verdicts = [checkSignedIn(access), ...checkDocument(document, request.variables ?? {}, access)];
    const refusal = verdicts.find((verdict): verdict is Refusal => verdict !== undefined && !Array.isArray(verdict));
    const subjects = verdicts.flatMap((verdict) => (Array.isArray(verdict) ? verdict : []));
    return (
      refusal ?? {
        allowed: true,
        rule: 'graphql',
        subjects,
        body: JSON.stringify({ ...request, query: print(document) }),
      }
    );
  } catch {
    return refuse('bad-request', 'it is not a GraphQL request that lea can read');
  }
}

function checkDocument(document: DocumentNode, given: Record<string, unknown>, access: Access): FieldVerdict[] {
  const operations = document.definitions.filter((node) => node.kind === Kind.OPERATION_DEFINITION);
  if (operations.length > MAX_OPERATIONS) return [refuse('bad-request', 'it has too many operations')];
  visit(document, { ObjectValue: ({ fields }) => void uniquely(fields.map(({ name }) => [name.value, undefined])) });
  const checkLinks = linkChecker(document);
  return operations.flatMap((operation): FieldVerdict[] => {
    if (operation.operation === 'subscription') return [refuse('github-api', 'subscriptions are not passed on')];
    const variables = { ...defaultsOf(operation), ...given };
    return fieldsOf(operation.selectionSet, document, new Set()).flatMap((field) => {
      const values = uniquely(
        field.arguments?.map(({ name, value }) => [name.value, valueFromASTUntyped(value, variables)]),
      );
      const verdict =
        operation.operation === 'mutation'
          ? checkMutation(field.name.value, values)
          : checkQuery(field, values, access);
      return [verdict, isAboutTheApi(field) ? undefined : checkLinks(field, 'within')];
    });
  });
}

/** Judges all that is beneath a field. A fragment is judged once for each reach, however often it is spread. */
function linkChecker(document: DocumentNode) {
  const judged = new Map<Reach, Set<string>>();
  return function check({ name, selectionSet }: FieldNode, reach: Reach): Refusal | undefined {
    const seen = judged.get(reach) ?? new Set();
    judged.set(reach, seen);
    for (const field of selectionSet ? fieldsOf(selectionSet, document, seen) : []) {
      const next = follow(field, reach);
      const refusal = next
        ? check(field, next)
        : refuse('github-api', `its field ${name.value}.${field.name.value} could lead beyond the listed repositories`);
      if (refusal) return refusal;
    }
    return undefined;
  };
}

/** Those of a selection and of its fragments, but for the fragments that have been `seen`. */
function fieldsOf({ selections }: SelectionSetNode, document: DocumentNode, seen: Set<string>): FieldNode[] {
  return selections.flatMap((selection) => {
    if (selection.kind === Kind.FIELD) return selection;
    if (selection.kind === Kind.INLINE_FRAGMENT) return fieldsOf(selection.selectionSet, document, seen);
    const name = selection.name.value;
    if (seen.has(name)) return [];
    seen.add(name);
    return document.definitions.flatMap((node) =>
      node.kind === Kind.FRAGMENT_DEFINITION && node.name.value === name
        ? fieldsOf(node.selectionSet, document, seen)
        : [],
    );
  });
}

function defaultsOf({ variableDefinitions = [] }: OperationDefinitionNode): Record<string, unknown> {
  return uniquely(
    variableDefinitions.map(({ variable, defaultValue }) => [
      variable.name.value,
      defaultValue && valueFromASTUntyped(defaultValue),
    ]),
  );
}

/** Of two values for one name, GitHub might take the other. */
function uniquely(entries: [string, unknown][] = []): Record<string, unknown> {
  if (new Map(entries).size < entries.length) throw new Error('a name is repeated');
  return Object.fromEntries(entries);
}
