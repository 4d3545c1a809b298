import type { FeatureFactory } from '../controller/feature.ts';
import { CORE_HANDLERS, type Handlers } from '../steps/handlers.ts';
import type { ConsulSettings } from './consul/client.ts';
import { ConsulFeature } from './consul/feature.ts';
import { consulOnPaper } from './consul/step.ts';
import { PlacementFeature } from './placement/feature.ts';
import { PoolsFeature } from './pools/feature.ts';
import { ScalingFeature } from './scaling/feature.ts';

/** Settings of features that come from whoever runs trueup, and never from the repository. */
export interface FeatureSettings {
  readonly consul?: ConsulSettings | undefined;
}

/** The one place where features plug into the controller. */
export function allFeatures(settings: FeatureSettings): FeatureFactory[] {
  return [
    (controller) => new ConsulFeature(controller, settings.consul ?? {}),
    (controller) => new PlacementFeature(controller),
    (controller) => new PoolsFeature(controller),
    (controller) => new ScalingFeature(controller),
  ];
}

/** For a dry run with no cluster, which runs no handler and only asks what each one would leave behind. */
export const OFFLINE_HANDLERS: Handlers = {
  ...CORE_HANDLERS,
  consul: { ...consulOnPaper, run: () => Promise.resolve() },
};
