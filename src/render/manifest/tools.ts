// Rendering runs no program itself: whoever makes a Renderer hands it this port.
export type { HelmCall, ManifestTools, ToolCall, ToolFile, ToolOutcome } from '../../tools/call.ts';
