import { Directories } from '../tools/directories.js';
import { type Session, startSession } from '../tools/session.js';
import { openAll, warn } from './allowed.js';
import { HELP, parseSettings, type Settings } from './settings.js';

/** Runs `rootguard mcp` until the client goes, and gives the exit code. */
export async function runMcp(argv: string[]): Promise<number> {
  let settings: Settings;
  let session: Session;
  try {
    settings = parseSettings(argv);
    if (settings.help) {
      process.stdout.write(HELP);
      return 0;
    }
    const guards = openAll(settings.directories, settings.rules);
    session = startSession(new Directories(guards), settings);
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    if (code !== 'invalid_option' && !code.startsWith('ERR_PARSE_ARGS')) throw error;
    warn(`${message.replace('"maxOutput"', '--max-output')}\nSee: rootguard mcp --help`);
    return 2;
  }
  if (settings.directories.length > 0 && session.directories.paths.length === 0) {
    warn('none of the directories can be opened.');
    return 1;
  }
  // Loaded last, so that help and mistakes are answered at once.
  const { serve } = await import('./stdio.js');
  await serve(session, settings);
  return 0;
}
