import { isRecord, listAt, stringAt } from '../../lib/json.ts';
import { sortedEntries } from '../../stack/merge.ts';
import { Rendered } from '../../stack/rendered.ts';
import type { Command, InitStep } from '../../stack/schema/container.ts';
import { startCommand } from './commands.ts';
import { ConfigStore } from './config-store.ts';
import { buildContainer, type ContainerParts, securityContext } from './container.ts';
import { Environment } from './environment.ts';
import { canReload, LiveFiles } from './live-files.ts';
import { overlay } from './overlay.ts';
import { PodFiles } from './pod-files.ts';
import { isEnabled, mountKey, type PodSpec, type ResolvedUnit, some, type UnitContext } from './unit.ts';
import { Volumes } from './volumes.ts';

export interface Pod {
  readonly spec: PodSpec;
  readonly store: ConfigStore;
  readonly liveFiles: LiveFiles;
  readonly volumes: Volumes;
}

function initSteps({ spec }: ResolvedUnit, { fault }: UnitContext): { inline: Command[]; separate: InitStep[] } {
  const inline: Command[] = [];
  const separate: InitStep[] = [];
  (spec.init ?? []).forEach((entry, index) => {
    if (typeof entry === 'string' || entry instanceof Rendered || Array.isArray(entry)) inline.push(entry);
    else if (entry.image !== undefined) separate.push(entry);
    else if (entry.command === undefined) fault(['init', index], 'needs "command".');
    else if (entry.user === undefined) inline.push(entry.command);
    else separate.push(entry);
  });
  return { inline, separate };
}

/** It sees what the main container sees, since it prepares for it. */
function initContainer(name: string, step: InitStep, main: Record<string, unknown>, store: ConfigStore): unknown {
  const env = new Environment(store, {}, 'TRUEUP_INIT_SECRET');
  const { image, imagePullPolicy, envFrom, volumeMounts, resources } = main;
  return {
    name,
    ...(step.image === undefined ? { image, imagePullPolicy } : { image: step.image }),
    ...startCommand({ command: step.command, init: [] }, env),
    env: some([...listAt(main, 'env'), ...env.entries()]),
    envFrom,
    volumeMounts,
    resources,
    securityContext: overlay(main.securityContext, securityContext({ user: step.user })),
  };
}

function whyNoReload({ section, spec }: ResolvedUnit): string | undefined {
  if (!canReload(section, spec)) return 'only a Deployment, StatefulSet or DaemonSet can reload a file. Remove it.';
  if ((stringAt(spec.spec, 'updateStrategy', 'type') ?? spec.strategy?.type) !== 'OnDelete') return undefined;
  return 'a reload that fails restarts the pod, which the OnDelete strategy leaves to you. Remove one of them.';
}

export function buildPod(unit: ResolvedUnit, context: UnitContext): Pod {
  const { name, spec } = unit;
  const store = new ConfigStore();
  const volumes = new Volumes();
  const podFiles = new PodFiles(store);
  const liveFiles = new LiveFiles(name, store);
  const parts = (sidecar: string): ContainerParts => ({
    store,
    podFiles,
    liveFiles,
    noReload: whyNoReload(unit),
    volumes,
    contentAt: (path) => unit.contents[mountKey(sidecar, path)],
    fault: (path, message) => context.fault(sidecar ? ['sidecars', sidecar, ...path] : path, message),
  });
  const { inline, separate } = initSteps(unit, context);
  const main = buildContainer(name, spec, { ...parts(''), init: inline, postStart: spec.postStart });
  const sidecars = sortedEntries(spec.sidecars)
    .filter(([, sidecar]) => isEnabled(sidecar))
    .map(([sidecarName, sidecar]) => buildContainer(sidecarName, sidecar, parts(sidecarName)));
  if (sidecars.some((sidecar) => sidecar.name === name)) {
    context.fault(['sidecars', name], 'the main container has this name. Give the sidecar another.');
  }
  const pod = overlay(unit.basePod, {
    serviceAccountName: spec.serviceAccount,
    imagePullSecrets: some((context.defaults.imagePullSecrets ?? []).map((secret) => ({ name: secret }))),
    ...(spec.hostNetwork && { hostNetwork: true, dnsPolicy: 'ClusterFirstWithHostNet' }),
    containers: [main, ...sidecars],
    volumes: some([
      ...volumes.volumes(spec.kind === 'StatefulSet' ? undefined : name),
      ...[store, podFiles, liveFiles].flatMap((files) => files.volumes()),
    ]),
  }) as PodSpec;
  const [merged = main] = listAt(pod, 'containers').filter(isRecord);
  const written = overlay(pod, spec.pod);
  const [writtenMain = merged] = listAt(written, 'containers').filter(isRecord);
  pod.initContainers = some([
    // First, since the others mount what it writes.
    ...podFiles.initContainers(context.defaults.initImage, writtenMain, written),
    ...separate.map((step, index) => initContainer(`init-${index + 1}`, step, merged, store)),
  ]);
  return { spec: pod, store, liveFiles, volumes };
}
