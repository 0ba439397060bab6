import { test } from 'vitest';
import { killAtRandom } from './crashes.js';

test(
  'a worker killed at 300 random moments loses nothing and leaves nothing',
  () => killAtRandom(300),
  1_200_000,
);
