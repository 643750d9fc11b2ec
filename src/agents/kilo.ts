import { posix } from 'node:path';
import type { Agent } from './agent.ts';
import { INSTRUCTIONS_FILE } from './instructions.ts';
import { opencode, opencodeConfig } from './opencode.ts';

/** What it asks about, and opencode does not. Its read-only agents keep their own rules. */
const PERMISSIONS = { bash: 'allow', recall: 'allow', kilo_memory_recall: 'allow', kilo_memory_save: 'allow' };

// A fork of opencode, which reads the same settings.
export const kilo: Agent = {
  title: 'Kilo Code',
  package: '@kilocode/cli',
  pinned: '7.7.7',
  shapes: opencode.shapes,
  providers: opencode.providers,
  systemFiles: (instructions) => ({ [INSTRUCTIONS_FILE]: instructions }),
  program: (arch) => `@kilocode/cli-linux-${arch}/bin/kilo`,
  promptOption: '--prompt',
  acp: { args: ['acp'] },

  launch(target) {
    const { modules, arch, collector, args } = target;
    const program = `${modules}/${kilo.program(arch)}`;
    const shared = opencodeConfig(kilo, INSTRUCTIONS_FILE, target);
    const config = { ...shared, permission: { ...shared.permission, ...PERMISSIONS } };
    return {
      command: [program, ...args],
      env: {
        KILO_CONFIG_CONTENT: JSON.stringify(config),
        KILO_TREE_SITTER_WASM_DIR: `${posix.dirname(program)}/tree-sitter`,
        KILO_DISABLE_AUTOUPDATE: '1',
        KILO_DISABLE_MODELS_FETCH: '1',
        KILO_DISABLE_SESSION_INGEST: '1',
        KILO_DISABLE_PRESENCE: '1',
        KILO_TELEMETRY_LEVEL: 'off',
        // A daemon would serve one run with another's settings and id.
        KILO_NO_DAEMON: '1',
        ...(collector && { OTEL_EXPORTER_OTLP_ENDPOINT: collector }),
      },
      seeds: [],
    };
  },
};
