import { join } from 'node:path';
import { describe } from 'vitest';
import { scratch } from '../support/scratch.js';
import { severalMachines } from '../workspace/machines.js';
import { storeContract } from './contract.js';

const describeStore = (lease) => ({ dir: join(scratch(), 'store'), lease });

describe('the local store', () => storeContract(describeStore));
describe('several directories that share a local store', () => severalMachines(describeStore));
