import { test } from 'vitest';
import { killInHistory } from './history-crashes.js';
import { checkRandomHistories } from './history-model.js';

const KILLS = Number(process.env.ROOTGUARD_HISTORY_KILLS ?? 201);
const RUNS = Number(process.env.ROOTGUARD_HISTORY_RUNS ?? 30);

test(
  `${KILLS} kills lose no checkpoint and leave nothing half restored`,
  () => killInHistory(KILLS),
  1_800_000,
);

test(
  `${RUNS} random histories restore exactly what was saved`,
  () => checkRandomHistories(RUNS),
  1_800_000,
);
