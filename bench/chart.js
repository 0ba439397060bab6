// A dot plot of speed ratios on a logarithmic scale, as SVG.
const [LABELS, PLOT, ROW, TOP] = [400, 460, 17, 56];
const [LEAST, MOST] = [0.25, 128];
const COLOURS = ['#0969da', '#bc4c00', '#1a7f37'];

const x = (ratio) =>
  (
    LABELS +
    (PLOT * Math.log(Math.min(Math.max(ratio, LEAST), MOST) / LEAST)) / Math.log(MOST / LEAST)
  ).toFixed(1);
const text = (left, top, anchor, words) =>
  `<text x="${left}" y="${top}" text-anchor="${anchor}">${words.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</text>`;
const line = (left, from, to, colour, width = 1) =>
  `<path d="M${left} ${from}V${to}" stroke="${colour}" stroke-width="${width}"/>`;
const dot = (left, top, run) =>
  `<circle cx="${left}" cy="${top}" r="4" fill="${COLOURS[run]}" fill-opacity="0.85"/>`;

/** `rows` are `{ label, target, ratios }`, with one ratio or undefined for each of `runs`. */
export function chart(rows, runs) {
  const bottom = TOP + rows.length * ROW;
  const parts = runs.flatMap((name, run) => [
    dot(LABELS + run * 110, 14, run),
    text(LABELS + run * 110 + 10, 18, 'start', name),
  ]);
  const key = LABELS + runs.length * 110;
  parts.push(
    line(key, 8, 20, '#1f2328', 2),
    text(key + 8, 18, 'start', 'target'),
    text(LABELS - 40, 44, 'end', "rootguard's speed over the peer's"),
  );
  for (let ratio = LEAST; ratio <= MOST; ratio *= 2) {
    parts.push(
      line(x(ratio), TOP - 6, bottom, ratio === 1 ? '#57606a' : '#d8dee4'),
      text(x(ratio), 44, 'middle', `${ratio}x`),
    );
  }
  for (const [i, { label, target, ratios }] of rows.entries()) {
    const middle = TOP + i * ROW + ROW / 2;
    if (i % 2)
      parts.push(`<rect y="${TOP + i * ROW}" width="100%" height="${ROW}" fill-opacity="0.04"/>`);
    parts.push(
      text(LABELS - 16, middle + 4, 'end', label),
      line(x(target), middle - 6, middle + 6, '#1f2328', 2),
    );
    parts.push(...ratios.flatMap((ratio, run) => (ratio ? [dot(x(ratio), middle, run)] : [])));
  }
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${LABELS + PLOT + 30}" height="${bottom + 10}" font-family="sans-serif" font-size="12">
<title>Speed of rootguard over its peers</title>
<rect width="100%" height="100%" fill="#fff"/>
${parts.join('\n')}
</svg>
`;
}
