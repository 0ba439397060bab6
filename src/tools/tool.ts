// What a tool is, and how one description becomes a schema, a check of arguments and a call.
import { z } from 'zod';
import { RootguardError } from '../errors.js';
import { nearest } from '../options.js';
import { advise } from './advice.js';
import type { Session } from './session.js';

/** A file's bytes in base64, as an MCP content block. */
export type Media =
  | { type: 'image' | 'audio'; data: string; mimeType: string }
  | { type: 'resource'; resource: { uri: string; mimeType: string; blob: string } };

/** JSON Schema (draft 7). It is also a Standard Schema, for SDKs that take one. */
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
export const LOOKS: ToolAnnotations = { readOnlyHint: true, openWorldHint: false };

/** @internal */
export const pathArgument = z.string().min(1, 'is empty; "." is the top directory');

/** @internal */
export const offsetArgument = z
  .int()
  .min(0)
  .optional()
  .describe('Where to go on from. The note at the end of a cut result gives it.');

const MOST_FAULTS = 5;

/** @internal */
export function invalidArguments(message: string): RootguardError {
  return new RootguardError('invalid_option', message);
}

function faultsOf(error: z.ZodError, known: string[]): string {
  const faults = error.issues.slice(0, MOST_FAULTS).map((issue) => {
    if (issue.code !== 'unrecognized_keys' || issue.path.length > 0)
      return `${issue.path.join('.') || 'arguments'}: ${issue.message}.`;
    const key = issue.keys[0] as string;
    const hint = known.length > 0 ? `Did you mean "${nearest(key, known)}"?` : 'It takes none.';
    return `There is no argument ${JSON.stringify(key)}. ${hint}`;
  });
  return faults.join(' ');
}

/** @internal */
export function describeTool<Shape extends z.ZodRawShape>(tool: Description<Shape>): ToolMaker {
  const { name, title, description, annotations } = tool;
  // Strict, because a misspelt "dryRun" that was ignored would change the file.
  const schema = z.strictObject(tool.input);
  const jsonSchema = (): Record<string, unknown> => ({
    ...z.toJSONSchema(schema, {
      target: 'draft-7',
      io: 'input',
      override({ jsonSchema: part }) {
        if (part.maximum === Number.MAX_SAFE_INTEGER) delete part.maximum;
      },
    }),
  });
  function validate(input: unknown) {
    const parsed = schema.safeParse(input ?? {});
    if (parsed.success) return { value: parsed.data };
    const message = `Invalid arguments for ${name}. ${faultsOf(parsed.error, Object.keys(tool.input))}`;
    return { issues: [{ message }] as const };
  }

  return (session) => ({
    name,
    title,
    description,
    annotations: { ...annotations },
    inputSchema: Object.defineProperty(jsonSchema(), '~standard', {
      value: {
        version: 1,
        vendor: 'rootguard',
        validate,
        jsonSchema: { input: jsonSchema, output: jsonSchema },
      },
    }) as InputSchema,
    async execute(input, options) {
      const signal = options?.abortSignal;
      signal?.throwIfAborted();
      try {
        const { value, issues } = validate(input);
        if (issues) throw invalidArguments(issues[0].message);
        return await tool.run(value, session, signal);
      } catch (error) {
        throw advise(error, session.directories.paths);
      }
    },
  });
}
