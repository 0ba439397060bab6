// The plain words that every match of a regular expression must hold. A search skips the files
// that lack them. Whatever is in doubt yields no word, which costs only time.

const LONGEST_WORD = 24;
const MOST_WORDS = 3;
const MOST_ALTERNATIVES = 16;
// A class, an escape with all that may belong to it, the start of a group, a quantifier, or else
// one character.
const TOKEN =
  /\[(?:\\.|[^\]\\])*\]|\\(?:[pPu]\{[\w=]*\}|u[\da-fA-F]{4}|x[\da-fA-F]{2}|\d+|.)|\(\?:?|\{\d+(?:,\d*)?\}|./gs;
// Printable ASCII that stands for itself: as it is, or escaped if it is no letter or digit.
const PLAIN = /^(?:(?![$()*+.?[\\^{|])[ -~]|\\(?![^\W_])[ -~])$/;

/** Lists of words. A match holds every word of at least one list. */
type Alternatives = string[][];

/** Takes tokens up to the next `|`, `)` or the end. `tokens` has the next one last. */
function takeSequence(tokens: string[]): Alternatives {
  const words = [''];
  let ofGroups: Alternatives = [[]];
  while (!['|', ')', undefined].includes(tokens.at(-1))) {
    const token = tokens.pop() as string;
    const group = token.startsWith('(') ? takeAlternatives(tokens) : undefined;
    const isOptional = /^[*?{]/.test(tokens.at(-1) ?? '');
    if (PLAIN.test(token) && !isOptional) words.push(`${words.pop()}${token.at(-1)}`);
    else words.push('');
    // After "(?" comes a lookaround, a name or a flag.
    if (!group || isOptional || token === '(?') continue;
    if (ofGroups.length * group.length <= MOST_ALTERNATIVES)
      ofGroups = ofGroups.flatMap((earlier) => group.map((more) => [...earlier, ...more]));
  }
  return ofGroups.map((more) => [...words.filter(Boolean), ...more]);
}

/** Takes tokens up to the end, or up to and with the `)` that closes their group. */
function takeAlternatives(tokens: string[]): Alternatives {
  const alternatives = takeSequence(tokens);
  while (tokens.pop() === '|') alternatives.push(...takeSequence(tokens));
  return alternatives;
}

/**
 * The sieve for a valid expression, in the form that the addon takes: the longest words of each
 * alternative on a line, divided by tabs. It is empty if any file may match.
 */
export function sieveOf(source: string): string {
  // How far these two escapes reach depends on the flags and on the rest of the expression.
  if (/\\[kc]/.test(source)) return '';
  const lines = takeAlternatives((source.match(TOKEN) ?? []).reverse()).map((words) =>
    words
      .sort((a, b) => b.length - a.length)
      .slice(0, MOST_WORDS)
      .map((word) => word.slice(0, LONGEST_WORD))
      .join('\t'),
  );
  return lines.length > MOST_ALTERNATIVES || lines.includes('') ? '' : lines.join('\n');
}
