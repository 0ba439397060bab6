// What a tool is, and how one description becomes a schema, a check of arguments and a call.

import { z } from 'zod';
import { RootguardError } from '../errors.js';
import { advise } from './advice.js';
import { portable, type Schema, withoutFillers } from './schema.js';
import type { Session } from './session.js';

/** A file's bytes in base64, as an MCP content block. */
export type Media =
  | { type: 'image' | 'audio'; data: string; mimeType: string }
  | { type: 'resource'; resource: { uri: string; mimeType: string; blob: string } };

/** JSON Schema, in the keywords that all providers take. It is also a Standard Schema, for SDKs that take one. */
export interface InputSchema {
  type: 'object';
  properties: Record<string, object>;
  required?: string[];
  [keyword: string]: unknown;
  readonly '~standard': {
    readonly version: 1;
    readonly vendor: string;
    readonly validate: (
      value: unknown,
    ) => { value: unknown } | { issues: readonly { message: string }[] };
    readonly jsonSchema: Record<'input' | 'output', () => Record<string, unknown>>;
  };
}

/** What a tool does to its surroundings, in MCP's terms. */
export interface ToolAnnotations {
  readOnlyHint: boolean;
  idempotentHint?: boolean;
  destructiveHint?: boolean;
  openWorldHint: boolean;
}

/** One tool for a model. */
export interface Tool {
  name: string;
  title: string;
  description: string;
  inputSchema: InputSchema;
  annotations: ToolAnnotations;
  /** Gives text, or `Media` from `read_media_file`. A failure's message is written for the model. */
  execute(input?: unknown, options?: { abortSignal?: AbortSignal }): Promise<string | Media>;
}

interface Description<Shape extends z.ZodRawShape> {
  name: string;
  title: string;
  description: string;
  input: Shape;
  annotations: ToolAnnotations;
  run(
    input: z.output<z.ZodObject<Shape>>,
    session: Session,
    signal: AbortSignal | undefined,
  ): Promise<string | Media>;
}

/** @internal */
export type ToolMaker = (session: Session) => Tool;

/** @internal */
export const READ_ONLY: ToolAnnotations = { readOnlyHint: true, openWorldHint: false };

/** @internal */
export const pathArgument = z.string().min(1, 'is empty; "." is the top directory');

/** @internal */
export const offsetArgument = z
  .int()
  .min(0)
  .optional()
  .describe('Where to go on from. The note at the end of a cut result gives it.');

/** @internal */
export const textArgument = z
  .string()
  .refine((text) => text.isWellFormed(), 'holds half of a surrogate pair');

/** @internal */
export const encodingArgument = z
  .string()
  .max(100)
  .optional()
  .describe(
    'Only for text that is not UTF-8 and has no byte order mark, such as "windows-1252", "shift_jis" or "gbk".',
  );

const MOST_FAULTS = 5;

/** @internal */
export function invalidArguments(message: string): RootguardError {
  return new RootguardError('invalid_option', message);
}

function faultsOf({ issues }: z.ZodError): string {
  return issues
    .slice(0, MOST_FAULTS)
    .map(({ path, message }) => `${path.join('.') || 'arguments'}: ${message}.`)
    .join(' ');
}

/** @internal */
export function describeTool<Shape extends z.ZodRawShape>(tool: Description<Shape>): ToolMaker {
  const { name, title, description, annotations } = tool;
  // Strict, because a misspelt "dryRun" that was ignored would change the file.
  const schema = z.strictObject(tool.input);
  const full = z.toJSONSchema(schema, { target: 'draft-7', io: 'input' }) as Schema;
  function validate(
    input: unknown,
  ): { value: z.output<typeof schema> } | { issues: readonly [{ message: string }] } {
    const refuse = (faults: string) => ({
      issues: [{ message: `Invalid arguments for ${name}. ${faults}` }] as const,
    });
    try {
      const parsed = schema.safeParse(withoutFillers(input ?? {}, full));
      return parsed.success ? { value: parsed.data } : refuse(faultsOf(parsed.error));
    } catch (error) {
      return refuse((error as Error).message);
    }
  }
  function inputSchema(strict: boolean): InputSchema {
    const jsonSchema = (): Record<string, unknown> => portable(full, strict);
    const standard = {
      version: 1,
      vendor: 'rootguard',
      validate,
      jsonSchema: { input: jsonSchema, output: jsonSchema },
    };
    return Object.defineProperty(jsonSchema(), '~standard', { value: standard }) as InputSchema;
  }

  return (session) => ({
    name,
    title,
    description,
    annotations: { ...annotations },
    inputSchema: inputSchema(session.strict),
    async execute(input, options) {
      const signal = options?.abortSignal;
      signal?.throwIfAborted();
      try {
        const checked = validate(input);
        if ('issues' in checked) throw invalidArguments(checked.issues[0].message);
        return await tool.run(checked.value, session, signal);
      } catch (error) {
        throw advise(error, session.directories.paths);
      }
    },
  });
}
