/** Files that differ between states 0 and 1 in every way: changed, moved, and turned into directories. */
export function filesOfState(state) {
  const files = { [state ? 'swapped' : 'swapped/inner']: 'swapped', same: 'same' };
  files[state ? 'other/inner' : 'other'] = 'other';
  for (let i = 0; i < 40; i++) files[`${i % 2 ? 'kept' : `only-${state}`}/${i}`] = `${state} ${i}`;
  return files;
}
