// The host and `sidecar probe`, in lines of JSON. The pod says where it is, then answers each request in turn.

export interface Target {
  protocol: 'tcp' | 'udp';
  host: string;
  port: number;
}

export interface Whereabouts {
  /** The pod's own, of both families. */
  addresses: string[];
  /** It takes connections here for as long as the stream is open. */
  port: number;
  /** The cluster's DNS and the API server's service, as far as this pod knows them. */
  resolvers: string[];
  apiServers: string[];
}

export interface ProbeRequest {
  targets: Target[];
  waitMs: number;
}

/** For each target, the milliseconds until it answered. Null for silence, and for a rejection. */
export type ProbeAnswer = (number | null)[];

/** In place of any answer, and the last. */
export interface ProbeFailure {
  failure: string;
}
