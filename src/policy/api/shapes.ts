/** The model APIs that lea understands. */
export const SHAPES = ['messages', 'chat', 'responses', 'gemini', 'ollama'] as const;
export type Shape = (typeof SHAPES)[number];

export interface ApiCall {
  shape: Shape;
  /** Whether the provider charges tokens for it. */
  metered: boolean;
  /** The path, with only the query parameters that lea knows. */
  url: string;
}

const ID = String.raw`\w[\w.:@-]*`;
const MODELS = `/models(/${ID}){0,2}`;
const GEMINI = `/v1(beta|alpha)?/models`;

/** Paths are below the base URL and matched as sent, so no other spelling of one can name something else. */
const CALLS: Record<Shape, { metered: string; free: string }> = {
  messages: { metered: 'POST /v1/messages', free: `POST /v1/messages/count_tokens|GET /v1${MODELS}` },
  chat: { metered: 'POST /(chat/completions|completions|embeddings)', free: `GET ${MODELS}` },
  responses: {
    metered: 'POST /responses(/compact)?',
    free: `POST /(responses/input_tokens|alpha/search)|GET ${MODELS}`,
  },
  gemini: {
    metered: `POST ${GEMINI}/[\\w.-]+:(generateContent|streamGenerateContent|embedContent|batchEmbedContents)`,
    free: `POST ${GEMINI}/[\\w.-]+:countTokens|GET ${GEMINI}(/\\w[\\w.-]*)?`,
  },
  ollama: {
    metered: 'POST /api/(chat|generate|embed|embeddings)',
    free: 'POST /api/show|GET /api/(tags|version|ps)|HEAD /',
  },
};

// Others can carry the client's own key, or override the method.
const PARAMETER = /^(beta|alt|api-version|client_version|limit|after_id|before_id|pageSize|pageToken)=[\w.%=-]*$/;

/** The inference call that a request is, if it is one. Files, batches and administration are not. */
export function matchCall(shapes: readonly Shape[], method: string, url: string): ApiCall | undefined {
  const [path = '', query = ''] = url.split('?');
  const kept = query.split('&').filter((parameter) => PARAMETER.test(parameter));
  for (const shape of shapes) {
    const kind = Object.entries(CALLS[shape]).find(([, pattern]) =>
      new RegExp(`^(${pattern})$`).test(`${method} ${path}`),
    )?.[0];
    if (kind) return { shape, metered: kind === 'metered', url: kept.length > 0 ? `${path}?${kept.join('&')}` : path };
  }
  return undefined;
}

/** An error as that API's own server would give it, so that an agent shows the message. */
export function errorBody(shape: Shape | undefined, status: number, message: string): object {
  const type = status === 403 ? 'permission_error' : status < 500 ? 'invalid_request_error' : 'api_error';
  switch (shape) {
    case 'messages':
      return { type: 'error', error: { type, message } };
    case 'chat':
    case 'responses':
      return { error: { message, type, param: null, code: 'lea' } };
    case 'gemini':
      return { error: { code: status, message, status: status === 403 ? 'PERMISSION_DENIED' : 'FAILED_PRECONDITION' } };
    default:
      return { error: message };
  }
}

/** The route of the OpenTelemetry collector, and its secret's name in the store. */
export const TELEMETRY = 'telemetry';

/** A collector's credentials often open its queries too, so they go only with an export. */
export function isExport(method: string, url: string): boolean {
  return method === 'POST' && /^\/v1\/(traces|metrics|logs)$/.test(url);
}
