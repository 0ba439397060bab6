// A tool's arguments as providers want them described, and as their models really send them.
import { isObject, nearest } from '../options.js';

/** The part of JSON Schema that zod makes of the tools' arguments. */
export interface Schema {
  type?: string;
  description?: string;
  enum?: string[];
  default?: unknown;
  minimum?: number;
  exclusiveMinimum?: number;
  maximum?: number;
  minItems?: number;
  maxItems?: number;
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
}

// The bound on an array that states none.
const MOST_ITEMS = 10_000;

function descriptionOf({ description, default: usual, maximum }: Schema, strict: boolean): string {
  const most = maximum !== undefined && maximum < Number.MAX_SAFE_INTEGER && `At most ${maximum}.`;
  const byDefault =
    strict && usual && !Array.isArray(usual) && `Default: ${JSON.stringify(usual)}.`;
  return [description, most, byDefault].filter(Boolean).join(' ');
}

function orNull({ description, ...schema }: Record<string, unknown>): Record<string, unknown> {
  return { anyOf: [schema, { type: 'null' }], ...(description ? { description } : {}) };
}

/**
 * `schema` in the keywords that OpenAI, Gemini and Anthropic all take. Most bounds are not among
 * them. With `strict`, as OpenAI's strict mode wants, an optional argument is a nullable one.
 */
export function portable(schema: Schema, strict: boolean): Record<string, unknown> {
  const { type, items, properties, required = [] } = schema;
  const description = descriptionOf(schema, strict);
  const listed = strict ? Object.keys(properties ?? {}) : schema.required;
  const describe = ([name, property]: [string, Schema]) => {
    const described = portable(property, strict);
    return [name, strict && !required.includes(name) ? orNull(described) : described];
  };
  return {
    type,
    ...(description && { description }),
    ...(schema.enum && { enum: [...schema.enum] }),
    ...(!strict && schema.default !== undefined && { default: structuredClone(schema.default) }),
    ...(schema.minItems === 1 && { minItems: 1 }),
    ...(items && { items: portable(items, strict) }),
    ...(properties && {
      properties: Object.fromEntries(Object.entries(properties).map(describe)),
      ...(listed && { required: [...listed] }),
      additionalProperties: false,
    }),
  };
}

/** Whether `value` is what a model gives when it must fill in an argument that it has no use for. */
function isFiller(value: unknown, { minimum = 0, exclusiveMinimum }: Schema): boolean {
  return value === null || value === '' || (value === 0 && (minimum > 0 || exclusiveMinimum === 0));
}

/**
 * A copy of `value` without fillers for optional arguments. Overlong arrays and unknown keys throw
 * here, because validation would go on to make an error for each of their parts.
 */
export function withoutFillers(value: unknown, schema: Schema, path = ''): unknown {
  const { items, maxItems = MOST_ITEMS, properties, required = [] } = schema;
  if (items && Array.isArray(value)) {
    if (value.length > maxItems)
      throw new Error(`${path.slice(0, -1)}: has ${value.length} items, and may have ${maxItems}.`);
    return value.map((item, i) => withoutFillers(item, items, `${path}${i}.`));
  }
  if (!properties || !isObject(value)) return value;
  const copy: Record<string, unknown> = {};
  for (const key of Object.keys(value)) {
    const property = Object.hasOwn(properties, key) ? properties[key] : undefined;
    if (!property) {
      const meant = nearest(key, Object.keys(properties));
      const hint = meant ? `Did you mean "${meant}"?` : 'It takes none.';
      throw new Error(`There is no argument ${JSON.stringify(path + key.slice(0, 100))}. ${hint}`);
    }
    if (required.includes(key) || !isFiller(value[key], property))
      copy[key] = withoutFillers(value[key], property, `${path}${key}.`);
  }
  return copy;
}
