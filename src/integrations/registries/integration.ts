import { referencesIn } from '../../config/references.ts';
import { PLACEHOLDER_KEY } from '../../policy/inside.ts';
import type { Integration } from '../integrations.ts';
import { homeFiles } from './home-files.ts';

/** Points the package managers inside at the user's registries. Their tokens are services, which the proxy adds. */
export const registries: Integration = {
  variables(_caller, { resolved: { settings } }, { routes }) {
    const services = Object.entries(settings.services);
    const bases = services.flatMap(([name]) => routes[name]?.baseUrl ?? []);
    const files = homeFiles(settings.registries, bases);
    // A project's own settings often name the token's variable too, and Yarn stops at one that is not set.
    const referred = services.flatMap(([, { secret = '' }]) => referencesIn(secret).slice(-1));
    return {
      ...Object.fromEntries(referred.map((name) => [name, PLACEHOLDER_KEY])),
      ...(Object.keys(files).length > 0 && { LEA_REGISTRIES: JSON.stringify(files) }),
    };
  },
};
