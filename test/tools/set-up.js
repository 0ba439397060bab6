import { createTools } from 'rootguard/tools';
import { setUp } from '../support/scratch.js';

/** A list of tools as an object of functions. */
export const byName = (tools) => Object.fromEntries(tools.map((tool) => [tool.name, tool.execute]));

/** The tools of a root on a planted tree. */
export function setUpTools(tree, { rules, ...options } = {}) {
  const place = setUp(tree, rules);
  return { ...place, ...byName(createTools(place.root, options)) };
}

/** Repeats a call as its notes say, and gives each result without its note. */
export async function allPages(tool, input) {
  const pages = [];
  for (let offset = 0; offset !== undefined; ) {
    const [, page, next] = /^(.*?)(?:\n\n\[Cut [^\n]* offset: (\d+)\.\])?$/s.exec(
      await tool({ ...input, offset }),
    );
    pages.push(page);
    offset = next && Number(next);
  }
  return pages;
}
