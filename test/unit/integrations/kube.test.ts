import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { type Extra, extrasFor } from '../../../src/config/extras.ts';
import { findPaths } from '../../../src/config/paths.ts';
import { missingOf, parseAccount, viewer } from '../../../src/integrations/kube/account.ts';
import { type Cluster, kubeconfig, readContext, routeTo } from '../../../src/integrations/kube/cluster.ts';
import { checkPlugin, hostKubectl, type Kubectl } from '../../../src/integrations/kube/kubectl.ts';
import { beyondViewing } from '../../../src/integrations/kube/powers.ts';
import { requireViewOnly } from '../../../src/integrations/kube/review.ts';
import { complaint } from '../support/errors.ts';
import { scratch } from '../support/files.ts';

const answering =
  (value: unknown): Kubectl =>
  async () =>
    JSON.stringify(value);
const route = (cluster: Cluster) =>
  routeTo(cluster, async (name) => (name === 'desktop.example' ? ['127.0.0.1'] : ['10.0.0.1']));

describe('the way to an API server', () => {
  it.each([
    ['https://10.0.0.5:6443', 'https://10.0.0.5:6443', 'internalHosts', '10.0.0.5:6443', undefined],
    ['https://ann:pw@K8S.example/c/1/', 'https://k8s.example:443/c/1', 'internalHosts', 'k8s.example:443', undefined],
    ['https://127.0.0.1:4100', 'https://127.0.0.1:4100', 'hostPorts', '4100', '127.0.0.1'],
    ['https://0.0.0.0:4100', 'https://127.0.0.1:4100', 'hostPorts', '4100', '0.0.0.0'],
    ['https://[::1]:4100', 'https://localhost:4100', 'hostPorts', '4100', '::1'],
    ['https://desktop.example:6443', 'https://127.0.0.1:6443', 'hostPorts', '6443', 'desktop.example'],
  ])('%s is %s inside', async (given, server, list, entry, name) => {
    expect(await route({ server: given })).toMatchObject({
      cluster: { server, 'tls-server-name': name },
      opening: { list, entry },
    });
  });

  it.each<[Cluster, string]>([
    [{ server: 'https://203.0.113.5' }, 'private IPv4'],
    [{ server: 'https://[fd00::1]' }, 'private IPv4'],
    [{ server: 'http://10.0.0.5' }, 'not verified'],
    [{ server: 'https://10.0.0.5', 'insecure-skip-tls-verify': true }, 'not verified'],
    [{ server: 'https://10.0.0.5', 'proxy-url': 'socks5://localhost:1080' }, 'proxy-url'],
    [{ server: 'https://k8s.example', 'tls-server-name': 'other.example' }, 'tls-server-name'],
  ])('refuses %j', (cluster, cause) => expect(route(cluster)).rejects.toThrow(cause));

  it('is open to one workspace, and not to those within it', () => {
    const extras: Extra[] = [{ list: 'hostPorts', entry: '1', workspace: '/a', kube: true }];
    expect(extrasFor(extras, { workspace: '/a' }, undefined)).toEqual(extras);
    expect(extrasFor(extras, { workspace: '/a/b' }, undefined)).toEqual([]);
  });
});

describe("the user's kubectl", () => {
  const setUp = (variables: Record<string, string>) => {
    const script = '#!/bin/sh\necho "$0 $PWD $PATH"\n';
    const root = scratch({ 'app/bin/kubectl': script, 'bin/kubectl': script, link: '-> app/config' });
    const [workspace, entries] = [join(root, 'app'), Object.entries(variables)];
    const env = {
      HOME: root,
      ...Object.fromEntries(entries.map(([name, value]) => [name, value.replaceAll('~', root)])),
    };
    return { root, find: () => hostKubectl({ env, cwd: workspace, paths: findPaths(env, root) }, [workspace]) };
  };
  const view = (user: object, cluster = {}) =>
    answering({
      clusters: [{ cluster: { server: 'https://10.0.0.5', ...cluster } }],
      contexts: [{ name: 'prod', context: {} }],
      users: [{ user }],
    });

  it('runs outside the workspace, which is on no PATH that a plugin is found by', async () => {
    const { root, find } = setUp({ PATH: '~/app/bin:.:~/bin' });
    expect(await find()(['version'], '')).toBe(`${root}/bin/kubectl / ${root}/bin\n`);
    expect(complaint(setUp({ PATH: '~/app/bin' }).find)).toContain('no kubectl');
  });

  it.each(['config', '~/safe:~/app/config', '~/link'])('is not given KUBECONFIG=%s', (KUBECONFIG) => {
    expect(complaint(setUp({ PATH: '~/bin', KUBECONFIG }).find)).toContain('which a sandbox can write');
  });

  it('runs no credential plugin that lies in a workspace', async () => {
    expect(await readContext(view({ exec: { command: 'login' } }), undefined)).toMatchObject({ plugin: 'login' });
    const root = scratch({ 'app/login': '#!/bin/sh', 'bin/login': '-> ../app/login' });
    for (const command of ['login', `${root}/app/login`]) {
      expect(complaint(() => checkPlugin(command, `${root}/bin`, [`${root}/app`]))).toContain('a sandbox can write');
    }
  });

  it('lends the kubeconfig only its server', async () => {
    const cluster = { 'certificate-authority-data': 'Q0E=', extensions: [{ name: 'private' }] };
    const context = await readContext(view({ token: 'mine' }, cluster), undefined);
    expect(parse(kubeconfig(await route(context.cluster), 'no', 'theirs'), { version: '1.1' })).toEqual({
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'lea',
      clusters: [{ name: 'lea', cluster: { server: 'https://10.0.0.5:443', 'certificate-authority-data': 'Q0E=' } }],
      contexts: [{ name: 'lea', context: { cluster: 'lea', user: 'lea', namespace: 'no' } }],
      users: [{ name: 'lea', user: { token: 'theirs' } }],
    });
  });
});

describe('the service account', () => {
  it('is named with or without a namespace', () => {
    expect(parseAccount('reader', 'shop')).toEqual({ namespace: 'shop', name: 'reader' });
    expect(parseAccount('ops/reader', 'shop')).toEqual({ namespace: 'ops', name: 'reader' });
    for (const text of ['', '--as=root', 'a/b/c', '/a'])
      expect(complaint(() => parseAccount(text, 'shop'))).toContain('NAME');
  });

  it("is completed if it is lea's, and gets no binding if it is another's", async () => {
    const { manifests } = viewer('shop');
    expect(await missingOf(answering({ items: [manifests[0]] }), manifests)).toEqual([manifests[1]]);
    const foreign = answering({ items: [{ kind: 'ServiceAccount', metadata: {} }] });
    await expect(missingOf(foreign, manifests)).rejects.toThrow('lea did not make');
  });
});

describe('viewing', () => {
  it.each([
    ['list', '', 'pods', true],
    ['get', '', 'pods/log', true],
    ['get', 'apps', '*', true],
    ['create', 'authorization.k8s.io', 'selfsubjectrulesreviews', true],
    ['create', 'other.example', 'selfsubjectreviews', false],
    ['patch', 'apps', 'deployments', false],
    ['*', '', 'pods', false],
    ['watch', '', 'secrets', false],
    ['get', '*', 'secrets', false],
    ['get', '', '*', false],
    ['get', '', 'pods/exec', false],
    ['get', '', '*/attach', false],
    ['get', '', 'nodes/proxy', false],
  ])('%s in "%s" of %s: %s', (verb, group, resource, isViewing) => {
    const resourceRules = [{ verbs: [verb], apiGroups: [group], resources: [resource] }];
    expect(beyondViewing({ resourceRules, incomplete: false })).toEqual(isViewing ? [] : [`${verb} ${resource}`]);
  });

  it('includes no write to a path', () => {
    const nonResourceRules = [{ verbs: ['get', 'put'], nonResourceURLs: ['/debug'] }];
    expect(beyondViewing({ nonResourceRules, incomplete: false })).toEqual(['put /debug']);
  });

  it('is probed where the cluster cannot list its rules', async () => {
    const holder: Kubectl = async (_args, _fix, list) =>
      (list as { items: object[] }).items
        .map((item) => JSON.stringify({ incomplete: true, allowed: JSON.stringify(item).includes('"exec"') }))
        .join('\n');
    await expect(requireViewOnly(holder, 'it', ['shop'], [])).rejects.toThrow('get pods/exec in shop');
  });

  it('is not assumed of a namespace that got no answer', async () => {
    await expect(requireViewOnly(answering({ incomplete: false }), 'it', ['a'], ['b'])).rejects.toThrow('cannot read');
  });
});
