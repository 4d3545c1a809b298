import type { Action } from './flags.ts';
import type { OptionName } from './options.ts';

export interface CommandSpec {
  /** Its name and arguments, in Commander's notation. */
  readonly usage: string;
  readonly summary: string;
  readonly options: readonly OptionName[];
  /** The values of `-o` besides `text` and `json`. */
  readonly formats?: readonly string[];
  /** The values of its first argument, if they are a fixed few. */
  readonly choices?: readonly string[];
  readonly examples: readonly string[];
  /** Each command is loaded only when it runs, so that none pays for another's dependencies. */
  readonly load: () => Promise<Action>;
}

const SOURCE = [
  'ref',
  'path',
  'exclude',
  'gitUser',
  'gitTokenFile',
  'gitSshKey',
  'gitKnownHosts',
  'gitCa',
  'gitProxy',
  'allowedSigners',
  'gpgKeys',
] as const;
const CONSUL = ['consulUrl', 'consulTokenFile', 'consulCa'] as const;
const OVERRIDES = ['allowPrune', 'retry', 'skipStep', 'force', 'ignoreWindow'] as const;

export const COMMANDS: readonly CommandSpec[] = [
  {
    usage: 'init [folder]',
    summary: 'write a small stack to start from; overwrites nothing',
    options: [],
    examples: ['init hello', 'init deploy --stack shop'],
    load: async () => (await import('./init.ts')).init,
  },
  {
    usage: 'schemas [folder]',
    summary: "write or refresh a stack's JSON Schemas, with which editors complete and check its files",
    options: ['out'],
    examples: ['schemas', 'schemas deploy', 'schemas --out /tmp/schemas'],
    load: async () => (await import('./schemas.ts')).schemas,
  },
  {
    usage: 'validate [source]',
    summary: 'report every error in a stack, with file and line',
    options: [...SOURCE, 'nodes', 'apiVersions'],
    examples: ['validate', 'validate deploy --env prod'],
    load: async () => (await import('./validate.ts')).validate,
  },
  {
    usage: 'render [source]',
    summary: 'print the objects that a stack describes',
    options: [...SOURCE, 'nodes', 'apiVersions', 'out', 'showSecrets'],
    formats: ['yaml'],
    examples: ['render', 'render --nodes node1,node2 --out rendered'],
    load: async () => (await import('./render.ts')).render,
  },
  {
    usage: 'topology [source]',
    summary: 'show which nodes each service may run on',
    options: [...SOURCE, 'nodes'],
    examples: ['topology', 'topology --nodes node1,node2 -o json'],
    load: async () => (await import('./topology.ts')).topology,
  },
  {
    usage: 'graph [source]',
    summary: 'show the order of services and jobs (-o tree, mermaid or dot)',
    options: SOURCE,
    formats: ['tree', 'mermaid', 'dot'],
    examples: ['graph', 'graph -o dot | dot -Tsvg > order.svg'],
    load: async () => (await import('./graph.ts')).graph,
  },
  {
    usage: 'health <file...>',
    summary: 'judge saved objects, as a sync would; "-" reads standard input',
    options: ['rules'],
    examples: ['health saved.yaml', 'health - --rules trueup.yaml -o json < saved.json'],
    load: async () => (await import('./health.ts')).health,
  },
  {
    usage: 'plan [source]',
    summary: 'show what a sync would do, and why; exits 2 when there are changes',
    options: [...SOURCE, 'from', 'nodes', 'apiVersions', 'only', ...OVERRIDES, ...CONSUL],
    formats: ['markdown'],
    examples: [
      'plan',
      'plan --from origin/main -o markdown',
      'plan https://git.example.com/team/deploy.git --ref next',
    ],
    load: async () => (await import('./plan.ts')).plan,
  },
  {
    usage: 'sync [source]',
    summary: 'make the cluster match the source, once',
    options: [...SOURCE, 'only', 'noWait', 'timeout', ...OVERRIDES, 'leaseDuration', ...CONSUL],
    examples: ['sync', 'sync manifests --stack legacy', 'sync . --only shop --retry'],
    load: async () => (await import('./sync.ts')).sync,
  },
  {
    usage: 'daemon [source]',
    summary: 'keep the cluster matching the source',
    options: [
      ...SOURCE,
      'interval',
      'resyncCron',
      'listen',
      'leaseDuration',
      'logLevel',
      'logFormat',
      'commitStatus',
      'commitStatusUrl',
      ...CONSUL,
    ],
    examples: ['daemon https://git.example.com/team/deploy.git --env prod'],
    load: async () => (await import('./daemon.ts')).daemon,
  },
  {
    usage: 'resync',
    summary: 'ask the daemon to fetch and reconcile now, and follow it',
    options: ['only', 'timeout', ...OVERRIDES],
    examples: ['resync', 'resync --allow-prune'],
    load: async () => (await import('./resync.ts')).resync,
  },
  {
    usage: 'status',
    summary: "show each component's state",
    options: [],
    examples: ['status', 'status --stack shop -o json'],
    load: async () => (await import('./status.ts')).status,
  },
  {
    usage: 'history [component]',
    summary: 'list recent releases and how they ended',
    options: [],
    examples: ['history', 'history shop -o json'],
    load: async () => (await import('./history.ts')).history,
  },
  {
    usage: 'wait',
    summary: 'exit 0 once a revision is healthy, or 1 when it fails or time is up (default 10m)',
    options: ['revision', 'timeout'],
    examples: ['wait --revision "$(git rev-parse HEAD)" --timeout 15m'],
    load: async () => (await import('./wait.ts')).wait,
  },
  {
    usage: 'rollback <component>',
    summary: 'go back to an earlier healthy release, and stay there while git names what you left',
    options: ['to', 'force', 'timeout', 'leaseDuration', ...CONSUL],
    examples: ['rollback shop', 'rollback shop --to 3f9c2ab'],
    load: async () => (await import('./request.ts')).rollback,
  },
  {
    usage: 'run <job>',
    summary: 'run a job of the released revision now, and print its log',
    options: ['set', 'timeout', 'leaseDuration'],
    examples: ['run backup', 'run migrate --set DRY_RUN=1'],
    load: async () => (await import('./request.ts')).run,
  },
  {
    usage: 'wake <service>',
    summary: 'start a service that rests at zero, and print its address once it is ready',
    options: ['timeout', 'leaseDuration'],
    examples: ['wake thumbnails', 'wake thumbnails --timeout 30s -o json'],
    load: async () => (await import('./request.ts')).wake,
  },
  {
    usage: 'scale <service> [count]',
    summary: "override a service's count for a while",
    options: ['for', 'end', 'timeout', 'leaseDuration'],
    examples: ['scale web 10 --for 1h', 'scale web --end'],
    load: async () => (await import('./request.ts')).scale,
  },
  {
    usage: 'suspend [component]',
    summary: 'stop all changes and repairs',
    options: ['reason', 'leaseDuration'],
    examples: ['suspend --reason "restoring the database"'],
    load: async () => (await import('./request.ts')).suspend,
  },
  {
    usage: 'resume [component]',
    summary: 'end a suspension, and list the hand edits that it undoes',
    options: ['leaseDuration', ...CONSUL],
    examples: ['resume'],
    load: async () => (await import('./request.ts')).resume,
  },
  {
    usage: 'claim <pool>',
    summary: 'take ready pods from a pool, with a Service of their own; waits up to 30s for them',
    options: ['count', 'ttl', 'into', 'data', 'timeout'],
    examples: ['claim runners --ttl 10m -o json', 'claim runners --count 2 --into runners-3f9c2ab04d1e'],
    load: async () => (await import('./claim.ts')).claim,
  },
  {
    usage: 'claims [pool]',
    summary: 'list the claims',
    options: [],
    examples: ['claims', 'claims runners -o json'],
    load: async () => (await import('./claim.ts')).claims,
  },
  {
    usage: 'release <id>',
    summary: 'end a claim, and delete its pods',
    options: ['pod'],
    examples: ['release runners-3f9c2ab04d1e', 'release runners-3f9c2ab04d1e --pod runners-6d4b9c7f58-x2k9p'],
    load: async () => (await import('./claim.ts')).release,
  },
  {
    usage: 'outputs [source]',
    summary: "write the stack's client files, with external addresses resolved",
    options: [...SOURCE, 'out'],
    examples: ['outputs --out client'],
    load: async () => (await import('./outputs.ts')).outputs,
  },
  {
    usage: 'completion <shell>',
    summary: 'print the completion script for bash, zsh or fish',
    options: [],
    choices: ['bash', 'zsh', 'fish'],
    examples: [
      'completion bash > ~/.local/share/bash-completion/completions/trueup',
      'completion zsh > "$fpath[1]/_trueup"',
      'completion fish > ~/.config/fish/completions/trueup.fish',
    ],
    load: async () => (await import('./completion.ts')).completionOf(COMMANDS),
  },
  {
    usage: 'destroy',
    summary: 'remove the stack from the cluster; what holds data stays unless --allow-prune',
    options: ['yes', 'allowPrune', 'timeout', 'leaseDuration', ...CONSUL],
    examples: ['destroy --stack shop'],
    load: async () => (await import('./destroy.ts')).destroy,
  },
  {
    usage: 'install [source]',
    summary: 'print the manifests that run the daemon in a cluster',
    options: [
      ...SOURCE,
      'image',
      'namespaced',
      'apply',
      'interval',
      'resyncCron',
      'leaseDuration',
      'logLevel',
      'commitStatus',
      'commitStatusUrl',
      ...CONSUL,
    ],
    formats: ['yaml'],
    examples: [
      'install https://git.example.com/team/deploy.git --image registry.example.com/trueup:1 --apply',
      'install git@git.example.com:team/shop.git --stack shop -n shop --namespaced > trueup-shop.yaml',
    ],
    load: async () => (await import('./install.ts')).install,
  },
  {
    usage: 'sandbox',
    summary: 'start a local control plane with simulated nodes, and print its kubeconfig',
    options: ['nodes', 'programs', 'kubeconfigOut'],
    examples: ['sandbox', 'sandbox --nodes control1,compute1,compute2'],
    load: async () => (await import('./sandbox.ts')).sandbox,
  },
  {
    usage: 'rehearse [source]',
    summary: 'play a release in a throwaway sandbox, where no container runs, and report what happened',
    options: [...SOURCE, 'from', 'fail', 'nodes', 'with', 'allowPrune', 'timeout', 'programs'],
    examples: [
      'rehearse --from main',
      'rehearse --from HEAD~1 --fail migrate',
      'rehearse --env prod --with nodes.yaml',
    ],
    load: async () => (await import('./rehearse.ts')).rehearse,
  },
];
