import type { Failure, Methods } from '../api.ts';

export type Answer<Name extends keyof Methods> = ReturnType<Methods[Name]>;
export type Result<T> = { value: T; failure?: undefined } | { value?: undefined; failure: Failure; status?: number };

const TRIES = 4;
const PAUSE_MS = 200;

export const UNREACHABLE: Failure = {
  cause: 'lea web does not answer.',
  fix: 'If it has ended, run lea web and open the link that it prints.',
};

/**
 * Chromium drops requests when the host's network changes, as it does when a sandbox starts or stops. So one that gets no
 * answer is made again, and no method does more for being called twice.
 */
export async function call<Name extends keyof Methods>(
  name: Name,
  parameters: Parameters<Methods[Name]>[0],
  tries = 1,
): Promise<Result<Answer<Name>>> {
  try {
    const response = await fetch(`/api/${name}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(parameters),
    });
    const body = await response.json();
    return response.ok ? { value: body } : { failure: body, status: response.status };
  } catch {
    if (tries === TRIES) return { failure: UNREACHABLE };
    await new Promise((resolve) => setTimeout(resolve, tries * PAUSE_MS));
    return call(name, parameters, tries + 1);
  }
}
