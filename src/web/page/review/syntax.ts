import bash from 'refractor/bash';
import c from 'refractor/c';
import { refractor } from 'refractor/core';
import css from 'refractor/css';
import go from 'refractor/go';
import java from 'refractor/java';
import json from 'refractor/json';
import markup from 'refractor/markup';
import python from 'refractor/python';
import ruby from 'refractor/ruby';
import rust from 'refractor/rust';
import toml from 'refractor/toml';
import tsx from 'refractor/tsx';
import yaml from 'refractor/yaml';

const ENDINGS = {
  bash: 'sh bash zsh envrc',
  c: 'c h cc cpp hpp',
  css: 'css',
  go: 'go',
  java: 'java',
  json: 'json jsonc',
  jsx: 'js jsx mjs cjs',
  markup: 'html xml svg vue',
  python: 'py',
  ruby: 'rb',
  rust: 'rs',
  toml: 'toml',
  tsx: 'tsx',
  typescript: 'ts mts cts',
  yaml: 'yaml yml',
};

for (const syntax of [bash, c, css, go, java, json, markup, python, ruby, rust, toml, tsx, yaml])
  refractor.register(syntax);

/** The viewer's options for a file's language, if it is one of these. */
export function syntaxOf(path: string) {
  const ending = path.slice(path.lastIndexOf('.') + 1).toLowerCase();
  const [language] = Object.entries(ENDINGS).find(([, endings]) => endings.split(' ').includes(ending)) ?? [];
  if (!language) return undefined;
  // The viewer takes the nodes without their root.
  const highlight = (text: string) => refractor.highlight(text, language).children;
  return { highlight: true as const, language, refractor: { highlight: highlight as never } };
}
