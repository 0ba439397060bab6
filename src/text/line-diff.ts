// Which lines two texts have in common: Myers' algorithm, cut short where it would take too long.

const WORK = 2e8;
const FEWEST_STEPS = 64;
const MOST_STEPS = 2048;

/** Whether the best path to diagonal `k` comes from `k + 1`. A row holds diagonals -d, -d + 2, … d. */
function comesFromAbove(previous: Int32Array, i: number): boolean {
  return (previous[i] ?? -1) > (previous[i - 1] ?? -1);
}

/** Pairs equal items from (x0, y0) on, for `steps` differences at most. Returns how far it got. */
function advance(
  a: number[],
  b: number[],
  [x0, y0]: [number, number],
  steps: number,
  pair: (x: number, y: number) => void,
): [number, number] {
  const rows: Int32Array[] = [];
  const width = a.length - x0;
  const height = b.length - y0;
  const startOf = (d: number, i: number): number => {
    const previous = rows[d - 1];
    if (!previous) return 0;
    if (comesFromAbove(previous, i)) return previous[i] as number;
    return (previous[i - 1] ?? -1) < 0 ? -1 : (previous[i - 1] as number) + 1;
  };
  let best = { d: 0, i: 0, x: 0, y: 0 };
  for (let d = 0; d <= steps && best.x + best.y < width + height; d++) {
    const row = new Int32Array(d + 1).fill(-1);
    for (let i = 0; i <= d; i++) {
      let x = startOf(d, i);
      let y = x - (2 * i - d);
      if (x < 0 || x > width || y > height) continue;
      for (; x < width && y < height && a[x0 + x] === b[y0 + y]; y++) x++;
      row[i] = x;
      if (x + y > best.x + best.y) best = { d, i, x, y };
    }
    rows.push(row);
  }
  for (let { d, i } = best; d >= 0; d--) {
    const end = (rows[d] as Int32Array)[i] as number;
    for (let x = startOf(d, i); x < end; x++) pair(x0 + x, y0 + x - (2 * i - d));
    if (d > 0 && !comesFromAbove(rows[d - 1] as Int32Array, i)) i--;
  }
  return [x0 + best.x, y0 + best.y];
}

/** For each line of `before`, the line of `after` that it becomes, or -1. */
export function pairLines(before: string[], after: string[]): number[] {
  const partners: number[] = new Array(before.length).fill(-1);
  // Lines that only one side has cannot pair, and leaving them out keeps the search short.
  const ids = new Map(before.map((line, i) => [line, i]));
  const inB = [...after.keys()].filter((i) => ids.has(after[i] as string));
  const b = inB.map((i) => ids.get(after[i] as string) as number);
  const shared = new Set(b);
  const inA = [...before.keys()].filter((i) => shared.has(ids.get(before[i] as string) as number));
  const a = inA.map((i) => ids.get(before[i] as string) as number);

  const steps = Math.min(Math.max(WORK / (a.length + b.length), FEWEST_STEPS), MOST_STEPS);
  for (let at: [number, number] = [0, 0]; at[0] < a.length && at[1] < b.length; ) {
    at = advance(a, b, at, steps, (x, y) => {
      partners[inA[x] as number] = inB[y] as number;
    });
  }
  return partners;
}
