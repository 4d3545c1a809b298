import type { JSX } from 'preact';
import { type Action, ActionButton } from '../actions.tsx';
import type { Held, Stack } from '../model.ts';
import { Card, counted } from '../parts.tsx';

export function HeldDeletions({ stack: { held, heldCount } }: { stack: Stack }): JSX.Element | null {
  if (held.length === 0) return null;
  const unlisted = heldCount - held.length;
  const approval: Action = {
    title: `Delete ${counted(held.length, 'object')}`,
    verb: 'Delete',
    danger: true,
    content: (
      <>
        <p>This cannot be undone, and any data in them is lost. The approval is for this list and nothing else:</p>
        <List held={held} />
      </>
    ),
    route: 'prune',
    body: () => ({ keys: held.map(({ key }) => key) }),
  };
  // The button is this page's way to follow the advice that a reason ends with.
  const reasons = new Set(held.map(({ reason, cause }) => cause ?? reason));
  return (
    <div class="held blocked">
      <Card title="Held deletions" aside={unlisted === 0 && <ActionButton action={approval} label="Approve…" />}>
        {[...reasons].slice(0, 5).map((reason) => (
          <p key={reason}>Held because {reason}.</p>
        ))}
        <List held={held} />
        {unlisted > 0 && (
          <p>
            {unlisted.toLocaleString()} more are too many to list. Check them with <code>trueup plan</code>, and approve
            with <code>trueup resync --allow-prune</code>.
          </p>
        )}
      </Card>
    </div>
  );
}

function List({ held }: { held: readonly Held[] }): JSX.Element {
  return (
    <ul class="subjects scroll">
      {held.map(({ key, subject }) => (
        <li key={key}>
          <code>{subject}</code>
        </li>
      ))}
    </ul>
  );
}
