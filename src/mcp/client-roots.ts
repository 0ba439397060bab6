// Serving the roots that a client announces. They are fetched before a call, so none comes too early.
import {
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  type InputRequiredResult,
  inputRequired,
  inputResponse,
  type Root,
  type Server,
  type ServerContext,
} from '@modelcontextprotocol/server';
import type { RootOptions } from '../guard/rules.js';
import { Directories } from '../tools/directories.js';
import type { Session } from '../tools/session.js';
import { openAll } from './allowed.js';

export class ClientRoots {
  #answer: Promise<{ roots: Root[] }> | undefined;
  #served: string | undefined;

  constructor(
    readonly server: Server,
    readonly session: Session,
    readonly rules: RootOptions,
  ) {
    server.setNotificationHandler('notifications/roots/list_changed', () => {
      this.#answer = undefined;
      this.#served = undefined;
    });
  }

  /** Asks the client, unless it has answered since it last said that its roots changed. */
  async ask(): Promise<void> {
    while (this.#served === undefined && this.server.getClientCapabilities()?.roots) {
      this.#answer ??= this.server.listRoots();
      const answer = this.#answer;
      try {
        const { roots } = await answer;
        if (answer === this.#answer) this.#serve(roots);
      } catch (cause) {
        this.#answer = undefined;
        throw new Error(`The client's roots cannot be served: ${(cause as Error).message}`);
      }
    }
  }

  /** Takes the roots that come with a call, or gives the result that asks for them. */
  takeFrom({ envelope, inputResponses }: ServerContext['mcpReq']): InputRequiredResult | undefined {
    const declared = (envelope as Record<string, ClientCapabilities | undefined> | undefined)?.[
      CLIENT_CAPABILITIES_META_KEY
    ];
    const answer = inputResponse(inputResponses, 'roots');
    if (answer.kind !== 'roots' && declared?.roots)
      return inputRequired({ inputRequests: { roots: inputRequired.listRoots() } });
    this.#serve(answer.kind === 'roots' ? answer.roots : []);
    return undefined;
  }

  // Calls under way still use the directories that this replaces, which close when collected.
  #serve(roots: Root[]): void {
    const uris = roots.map(({ uri }) => uri).filter((uri) => uri.startsWith('file://'));
    const key = JSON.stringify(uris);
    if (key !== this.#served) this.session.directories = new Directories(openAll(uris, this.rules));
    this.#served = key;
  }
}
