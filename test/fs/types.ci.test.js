// The published declarations, as a user's compiler sees them. TypeScript 7 has no API, so this is 5.
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { peerPath } from '../../bench/peers.js';
import { plant, scratch } from '../support/scratch.js';

const HOME = join(import.meta.dirname, '../..');
const ts = createRequire(import.meta.url)(peerPath('typescript', '5.9.3'));
vi.setConfig({ testTimeout: 300_000 });

const OPTIONS = {
  strict: true,
  skipLibCheck: true,
  module: ts.ModuleKind.NodeNext,
  types: ['node'],
  typeRoots: [join(HOME, 'node_modules/@types')],
};

test.each(['mts', 'cts'])('errors narrow by code in a .%s file', (extension) => {
  const dir = plant(scratch(), {
    'node_modules/rootguard': { link: HOME },
    [`use.${extension}`]: `
      import { isRefusal, RootguardError } from 'rootguard';
      export function describe(error: unknown): string | number | null | undefined {
        if (isRefusal(error)) return error.run ?? error.root;
        if (!(error instanceof RootguardError)) return undefined;
        if (error.code === 'ambiguous_match') return error.lines[0] + error.count;
        if (error.code === 'contract_violation') return error.violations[0].problem;
        if (error.code === 'version_conflict') return error.actual;
        // @ts-expect-error
        if (error.code === 'lock_timeout') return error.lines;
        return error.message;
      }
      export const fix = (error: RootguardError<'sandbox_unavailable'>): string => error.fix;`,
  });
  const faults = ts.getPreEmitDiagnostics(
    ts.createProgram([join(dir, `use.${extension}`)], OPTIONS),
  );
  expect(faults.map(({ messageText }) => messageText)).toEqual([]);
});

test('every type that a public signature names is exported', () => {
  const { exports } = JSON.parse(fs.readFileSync(join(HOME, 'package.json'), 'utf8'));
  const entries = Object.values(exports).flatMap((entry) =>
    entry.import ? [join(HOME, entry.import.types)] : [],
  );
  const program = ts.createProgram(entries, OPTIONS);
  const checker = program.getTypeChecker();
  const real = (symbol) =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  const exported = new Set(
    entries.flatMap((entry) =>
      checker
        .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)))
        .map(real),
    ),
  );
  const missing = new Set();
  function visit(node, owner) {
    const name = ts.isTypeReferenceNode(node)
      ? node.typeName
      : ts.isImportTypeNode(node) && node.qualifier;
    const symbol = name && real(checker.getSymbolAtLocation(name));
    const isOurs = symbol?.declarations?.[0]
      .getSourceFile()
      .fileName.startsWith(join(HOME, 'dist'));
    if (isOurs && !(symbol.flags & ts.SymbolFlags.TypeParameter) && !exported.has(symbol))
      missing.add(`${symbol.name}, in ${owner}`);
    ts.forEachChild(node, (child) => visit(child, owner));
  }
  for (const symbol of exported) for (const node of symbol.declarations) visit(node, symbol.name);
  expect(exported.size).toBeGreaterThan(30);
  expect([...missing]).toEqual([]);
});
