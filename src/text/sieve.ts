// The plain words that every match of a regular expression must hold. A search skips the files
// that lack them. Whatever is in doubt yields no word, which costs only time.

const LONGEST_WORD = 24;
const MOST_WORDS = 3;
const MOST_ALTERNATIVES = 16;
// A class, an escape with all that may belong to it, a quantifier, or any other character.
const TOKEN =
  /\[(?:\\.|[^\]\\])*\]|\\(?:[pPu]\{[\w=]*\}|u[\da-fA-F]{4}|x[\da-fA-F]{2}|\d+|.)|\{\d+(?:,\d*)?\}|./gs;
// Printable ASCII that stands for itself: as it is, or escaped if it is no letter or digit.
const PLAIN = /^(?:(?![$()*+.?[\\^|])[ -~]|\\(?![^\W_])[ -~])$/;

/**
 * For each alternative of `source`, its longest words: the alternatives on lines, and the words
 * divided by tabs. It is empty if some alternative has none, so that any file may match.
 */
export function sieveOf(source: string): string {
  // How far these two escapes reach depends on the flags and on the rest of the expression.
  if (/\\[kc]/.test(source)) return '';
  let words = [''];
  const alternatives = [words];
  let depth = 0;
  for (const token of source.match(TOKEN) ?? []) {
    if (token === '(') depth++;
    if (token === ')') depth--;
    if (depth === 0 && token === '|') {
      words = [''];
      alternatives.push(words);
    } else if (depth === 0 && PLAIN.test(token)) {
      words.push(`${words.pop()}${token.at(-1)}`);
    } else {
      // A quantifier may make the character before it optional.
      if (/^[*+?{]/.test(token)) words.push(`${words.pop()}`.slice(0, -1));
      words.push('');
    }
  }
  const lines = alternatives.map((all) =>
    all
      .filter(Boolean)
      .sort((a, b) => b.length - a.length)
      .slice(0, MOST_WORDS)
      .map((word) => word.slice(0, LONGEST_WORD))
      .join('\t'),
  );
  return lines.length > MOST_ALTERNATIVES || lines.includes('') ? '' : lines.join('\n');
}
