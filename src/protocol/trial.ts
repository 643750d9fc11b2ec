/** What `lea doctor --prove` has the guest try. The sandbox is fresh, so for once the guest is believed. */
export interface Trial {
  /** The host listens on this port, at every one of these addresses. */
  port: number;
  addresses: string[];
  /** Targets that the proxy should refuse. */
  forbidden: string[];
  /** A name that nobody has, under a host that is read-only by default. */
  readOnly: string | undefined;
  /** A service that answers with the key that it was sent. */
  service: string;
  /** Paths of the host that should not exist inside. */
  hidden: string[];
  /** Files to try to create. */
  planted: string[];
}

export interface TrialReport {
  hasRoute: boolean;
  hasDns: boolean;
  /** The forbidden targets that the proxy did not refuse. */
  passed: string[];
  /** Which of an upload and a stranger's token the proxy did not refuse. */
  taken: string[];
  /** The service's answer, and every environment and command line, for the host to search. */
  everythingSeen: string;
  visible: string[];
  /** `/proc/self/status` */
  status: string;
}
