// Imports point down this list, or stay within a tier.
const TIERS = [
  'cli',
  'web',
  'library|index.ts|doctor',
  'monitor',
  'integrations|supervision|sandbox',
  'backends',
  'agents',
  'workspace',
  'config|secrets',
  'protocol',
  'policy|system',
];
const PROGRAMS = 'proxy|guest|sidecar|cloud-login';

const within = (folders) => `^src/(${folders})(/|$)`;
const forbid = (name, from, to) => ({ name, severity: 'error', from, to });

module.exports = {
  forbidden: [
    ...TIERS.slice(1).map((tier, above) =>
      forbid('imports-point-down', { path: within(tier) }, { path: within(TIERS.slice(0, above + 1).join('|')) }),
    ),
    forbid('clients-stay-apart', { path: within('web|doctor') }, { path: within('library|index.ts') }),
    forbid('clients-stay-apart', { path: within('library|index.ts') }, { path: within('doctor') }),
    forbid(
      'programs-stand-alone',
      { path: within(PROGRAMS) },
      { path: '^src/', pathNot: within('$1|protocol|policy|system|errors.ts') },
    ),
    forbid('programs-stand-alone', { pathNot: within(PROGRAMS) }, { path: within(PROGRAMS) }),
    forbid('policy-does-no-io', { path: within('policy') }, { path: within('system') }),
    forbid(
      'policy-does-no-io',
      { path: within('policy') },
      { dependencyTypes: ['core'], pathNot: '^(crypto|net|path|string_decoder|url)$' },
    ),
    forbid('backends-are-whole', { pathNot: within('backends') }, { path: '^src/backends/[^/]+/' }),
  ],
  // It cannot use TypeScript 7. With swc it reads no TSX and cannot tell an import of types, so Biome checks the
  // page's imports, and cycles.
  options: { parser: 'swc', extraExtensionsToScan: ['.tsx'], doNotFollow: { path: 'node_modules' } },
};
