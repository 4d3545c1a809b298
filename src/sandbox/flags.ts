import type { Access } from './access.ts';
import { LOOPBACK } from './ports.ts';

type Flags = Readonly<Record<string, string | number | boolean | undefined>>;

function toArguments(flags: Flags): string[] {
  return Object.entries(flags).flatMap(([name, value]) => (value === undefined ? [] : [`--${name}=${value}`]));
}

export function etcdFlags(folder: string, clientPort: number, peerPort: number): string[] {
  const [client, peer] = [`http://${LOOPBACK}:${clientPort}`, `http://${LOOPBACK}:${peerPort}`];
  return toArguments({
    name: 'sandbox',
    'data-dir': folder,
    'listen-client-urls': client,
    'advertise-client-urls': client,
    'listen-peer-urls': peer,
    'initial-advertise-peer-urls': peer,
    'initial-cluster': `sandbox=${peer}`,
    // The only member still waits for an election before it serves.
    'heartbeat-interval': 50,
    'election-timeout': 250,
  });
}

export interface ApiServerSettings {
  readonly port: number;
  readonly etcdPort: number;
  readonly certFolder: string;
  readonly access: Access;
  readonly auditLog: string | undefined;
}

export function apiServerFlags({ port, etcdPort, certFolder, access, auditLog }: ApiServerSettings): string[] {
  return toArguments({
    'etcd-servers': `http://${LOOPBACK}:${etcdPort}`,
    'cert-dir': certFolder,
    'bind-address': LOOPBACK,
    'advertise-address': LOOPBACK,
    'secure-port': port,
    'endpoint-reconciler-type': 'none',
    'token-auth-file': access.tokenFile,
    'authorization-mode': 'RBAC',
    'service-account-key-file': access.signingKeyFile,
    'service-account-signing-key-file': access.signingKeyFile,
    'service-account-issuer': 'https://kubernetes.default.svc',
    // The usual 10.96.0.0/16 may hold real hosts on the user's network.
    'service-cluster-ip-range': '127.96.0.0/16',
    // A loopback address is never proxied, so a call to a cluster IP could reach any server on this machine. This sends
    // it to one of the Service's endpoints instead, and so into the API server's proxy, which leads nowhere.
    'enable-aggregator-routing': true,
    'allow-privileged': true,
    'kubelet-preferred-address-types': 'InternalIP',
    // With etcd 3.4, streamed lists fail with "Too large resource version".
    // The simulated nodes take an exec as a WebSocket, so kubectl's must not be translated to SPDY on its way.
    'feature-gates': 'WatchList=false,TranslateStreamCloseWebsocketRequests=false',
    'audit-log-path': auditLog,
    'audit-policy-file': auditLog && access.auditPolicyFile,
  });
}

export function schedulerFlags(kubeconfig: string): string[] {
  return toArguments({
    kubeconfig,
    'leader-elect': false,
    'secure-port': 0,
    'kube-api-qps': 500,
    'kube-api-burst': 1000,
  });
}

export function controllerFlags(kubeconfig: string, access: Access, caFile: string, pluginFolder: string): string[] {
  return [
    ...schedulerFlags(kubeconfig),
    ...toArguments({
      'service-account-private-key-file': access.signingKeyFile,
      'root-ca-file': caFile,
      // Simulated nodes send no heartbeats, so that controller would take them all for dead.
      controllers: '*,-node-lifecycle-controller',
      // It creates this folder, by default under /usr.
      'flex-volume-plugin-dir': pluginFolder,
    }),
  ];
}
