import { test } from 'vitest';
import { killAtRandom } from './crashes.js';

test(
  'a worker killed in each phase loses nothing and leaves nothing',
  () => killAtRandom(6),
  180_000,
);
