import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Deployer } from '../../controller/stack-controller.ts';
import { UserError } from '../../lib/errors.ts';
import { detailOf, jobLog } from './detail.ts';
import { diffReleases, historyOf } from './history.ts';
import type { Journal } from './journal.ts';
import { overviewOf } from './overview.ts';
import type { Answers, Cursor, News, Question } from './questions.ts';
import { topologyOf } from './topology.ts';

export interface Leading {
  readonly deployer: Deployer;
  readonly journal: Journal;
}

const LOOK_MS = 500;
const PATIENCE_MS = 10_000;

/** What the leader says to a question of the dashboard. None of them changes anything. */
export async function answer(
  leader: Leading,
  question: Question,
  over: () => boolean,
): Promise<Answers[keyof Answers]> {
  const { deployer } = leader;
  const { session } = deployer;
  switch (question.about) {
    case 'news':
      return awaitNews(leader, question.after, over);
    case 'topology':
      return topologyOf(deployer);
    case 'history':
      return historyOf(session.records, question.component);
    case 'detail':
      return detailOf(session, question.component);
    case 'diff':
      return diffReleases(deployer, question);
    case 'log':
      return jobLog(session, question.component, question.job);
    default:
      throw new UserError('The leader does not know this question. Let both daemons run one version.');
  }
}

/** Looking costs no request, and so the engine needs no hook that would run with no page open. */
async function awaitNews(
  { deployer, journal }: Leading,
  after: Cursor | undefined,
  over: () => boolean,
): Promise<News> {
  for (let waited = 0; ; waited += LOOK_MS) {
    const overview = overviewOf(deployer.session.records, deployer.engine);
    const digest = createHash('sha256').update(JSON.stringify(overview)).digest('base64');
    const moments = journal.after(after?.term === journal.term ? after.number : 0);
    const cursor = { term: journal.term, number: journal.count, digest };
    if (digest !== after?.digest) return { cursor, moments, overview };
    if (moments.length > 0 || waited >= PATIENCE_MS || over()) return { cursor, moments };
    await sleep(LOOK_MS);
  }
}
