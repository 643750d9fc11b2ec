import * as z from 'zod';
import { parseJson } from '../api/json.ts';
import type { Shape } from '../api/shapes.ts';
import { isUnder } from '../hosts.ts';
import type { Request } from './request.ts';

// What a subscription login needs of the model vendors whose hosts are open by default.

/** A vendor has the name of its provider. */
export const VENDOR_NAMES = ['anthropic', 'openai'] as const;
export type VendorName = (typeof VENDOR_NAMES)[number];

/** What identifies a login. It opens nothing. */
export const accountSchema = z.object({
  vendor: z.enum(VENDOR_NAMES),
  id: z.string().min(1).max(200),
  /** Its owner's address. */
  name: z.string().max(200),
});
export type Account = z.infer<typeof accountSchema>;

export interface VendorApi {
  vendor: VendorName;
  /** The inference calls are below this path. */
  base: string;
  shapes: Shape[];
  /** A key that lea adds is for this API, and so closes it. */
  takesKeys: boolean;
  login?: {
    token: RegExp;
    /** The first says whose a token is. An agent needs these to finish logging in, so they wait for no confirmation. */
    identity: [string, ...string[]];
    /** What an agent reads of its plan and its settings. */
    reads: string[];
  };
}

type Destination = Pick<Request, 'target' | 'secure'>;

const APIS = new Map<string, VendorApi>([
  [
    'api.anthropic.com',
    {
      vendor: 'anthropic',
      base: '',
      shapes: ['messages'],
      takesKeys: true,
      login: {
        token: /^sk-ant-oat[\w-]{1,1000}$/,
        identity: ['/api/oauth/profile', '/api/oauth/claude_cli/roles'],
        reads: [
          ...['usage', 'validate', 'account/settings', 'claude_cli/*'].map((name) => `/api/oauth/${name}`),
          ...['hello', 'claude_cli*', 'claude_code*', 'organization/*', 'web/domain_info'].map(
            (name) => `/api/${name}`,
          ),
        ],
      },
    },
  ],
  ['api.openai.com', { vendor: 'openai', base: '/v1', shapes: ['responses', 'chat'], takesKeys: true }],
  [
    'chatgpt.com',
    {
      vendor: 'openai',
      base: '/backend-api/codex',
      shapes: ['responses'],
      takesKeys: false,
      login: {
        token: /^eyJ[\w-]{1,1000}\.[\w-]{1,8000}\.[\w-]{1,2000}$/,
        identity: ['/backend-api/wham/usage', '/backend-api/wham/accounts/check'],
        reads: [
          ...['config/*', 'profiles/me', 'rate-limit-reset-credits', 'settings/user', 'workspace-messages'].map(
            (name) => `/backend-api/wham/${name}`,
          ),
          '/backend-api/ps/plugins/*',
        ],
      },
    },
  ],
]);

const LOGIN_URLS: Record<VendorName, RegExp> = {
  anthropic: /^(platform\.claude\.com|(console|api)\.anthropic\.com)\/v1\/oauth\/(token(\/revoke)?|revoke)$/,
  openai: /^auth\.openai\.com\/(oauth\/(token|revoke)|api\/accounts\/deviceauth\/(usercode|token))$/,
};

const profileSchema = z.object({
  account: z.object({ uuid: z.string(), email: z.string().optional(), email_address: z.string().optional() }),
});
const claimsSchema = z.object({
  sub: z.string(),
  'https://api.openai.com/profile': z.object({ email: z.string().optional() }).optional(),
});

export function vendorApiAt(host: string): VendorApi | undefined {
  // Codex sends a workspace with data residency to a host of its region.
  return APIS.get(isUnder(host, 'chatgpt.com') ? 'chatgpt.com' : host);
}

/** Where a vendor takes its logins' tokens. */
export function loginApiOf(vendor: VendorName): { host: string; identity: string } {
  const [host = '', api] = [...APIS].find(([, each]) => each.vendor === vendor && each.login) ?? [];
  return { host, identity: api?.login?.identity[0] ?? '/' };
}

/** The vendor at which a request makes, renews or ends a login. */
export function loginVendorOf({ target, secure }: Destination, path: string): VendorName | undefined {
  return secure ? VENDOR_NAMES.find((vendor) => LOGIN_URLS[vendor].test(`${target.host}${path}`)) : undefined;
}

/** The same, at the URL that takes refresh tokens. */
export function renewingVendorOf(request: Destination, path: string): VendorName | undefined {
  return path.endsWith('/oauth/token') ? loginVendorOf(request, path) : undefined;
}

/** Whose a token is, once its vendor has accepted it and given `answer`. Before that, its claims could be forged. */
export function accountOf(vendor: VendorName, token: string, answer: unknown): Account | undefined {
  const { uuid, email, email_address } = profileSchema.safeParse(answer).data?.account ?? {};
  const claims = claimsSchema.safeParse(parseJson(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString())).data;
  const [id, name] =
    vendor === 'anthropic'
      ? [uuid, email ?? email_address]
      : [claims?.sub, claims?.['https://api.openai.com/profile']?.email];
  return accountSchema.safeParse({ vendor, id, name: name ?? id }).data;
}

export function isSameAccount(one: Pick<Account, 'vendor' | 'id'>, other: Pick<Account, 'vendor' | 'id'>): boolean {
  return one.vendor === other.vendor && one.id === other.id;
}
