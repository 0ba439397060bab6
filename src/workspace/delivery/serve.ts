// Answering an HTTP request for an artifact, as RFC 9110 and RFC 6266 describe.
import { hasCode } from '../../errors.js';
import { invalidOption, readOptions, STRING } from '../../options.js';
import type { ByteRange } from '../../store/store.js';
import { lastNameOf } from '../../tree/entry.js';
import type { Context } from '../run/context.js';
import { type Located, locate } from './artifacts.js';
import { download } from './download.js';
import type { ServeOptions } from './types.js';

const ALWAYS = {
  // A cache must ask again each time, so that a link's expiry and the run's removal take effect.
  'cache-control': 'private, no-cache, no-transform',
  'x-content-type-options': 'nosniff',
  'content-security-policy': "default-src 'none'; sandbox",
};
// A page would run these through a <script> or <link> element, attachment or not.
const RUNS_IN_PAGES = /^[^;]*(?:(?:java|ecma|j|live)script|\/css)/i;

function withText(request: Request, status: number, text: string, headers = {}): Response {
  return new Response(request.method === 'HEAD' ? null : `${text}\n`, {
    status,
    headers: { ...ALWAYS, 'content-type': 'text/plain; charset=utf-8', ...headers },
  });
}

/** The name twice: in plain ASCII for old clients, and exactly in percent-encoded UTF-8. */
function attachment(filename: string): string {
  const plain = filename.replace(/[^\w .,()+=@-]/gu, '_');
  const exact = encodeURIComponent(filename.toWellFormed()).replace(
    /['()*]/g,
    (char) => `%${char.charCodeAt(0).toString(16).toUpperCase()}`,
  );
  return `attachment; filename="${plain}"; filename*=UTF-8''${exact}`;
}

function lists(header: string, ...tags: string[]): boolean {
  return header.split(',').some((tag) => ['*', ...tags].includes(tag.trim()));
}

/** The one range that is asked for, which may lie past the end. Several or invalid ones are ignored. */
function requestedRange(request: Request, etag: string, size: number): ByteRange | undefined {
  const { headers, method } = request;
  if (method !== 'GET' || (headers.get('if-range') ?? etag) !== etag) return undefined;
  const [, first, last] = /^bytes=(\d*)-(\d*)$/i.exec(headers.get('range') ?? '') ?? [];
  if (!first) return last ? { start: Math.max(size - Number(last), 0), end: size - 1 } : undefined;
  const [start, end] = [Number(first), last ? Number(last) : Infinity];
  return start <= end ? { start, end: Math.min(end, size - 1) } : undefined;
}

/** The first chunk is read at once, so that a failure to read is thrown before any status is sent. */
async function bodyOf(
  chunks: AsyncGenerator<Uint8Array>,
  signal: AbortSignal,
): Promise<ReadableStream<Uint8Array>> {
  let first: IteratorResult<Uint8Array> | undefined = await chunks.next();
  // Not every framework cancels the body when its client goes away.
  const stop = (): void => void chunks.return(undefined).catch(() => {});
  signal.addEventListener('abort', stop, { once: true });
  if (signal.aborted) stop();
  return new ReadableStream({
    async pull(controller) {
      const next = first ?? (await chunks.next());
      first = undefined;
      signal.throwIfAborted();
      if (next.done) controller.close();
      else controller.enqueue(next.value);
    },
    cancel: stop,
  });
}

async function respond(
  context: Context,
  located: Located,
  request: Request,
  filename: string | undefined,
): Promise<Response> {
  const { name, size, sha256, type } = located.artifact;
  const etag = `"${sha256}"`;
  const headers = new Headers({ ...ALWAYS, etag, 'accept-ranges': 'bytes' });
  if (!lists(request.headers.get('if-match') ?? '*', etag))
    return withText(request, 412, 'The file is not the one that was asked for.');
  if (lists(request.headers.get('if-none-match') ?? '', etag, `W/${etag}`))
    return new Response(null, { status: 304, headers });

  const range = requestedRange(request, etag, size);
  if (range && range.start >= size)
    return withText(request, 416, 'The range lies past the end of the file.', {
      'content-range': `bytes */${size}`,
    });
  const { start, end } = range ?? { start: 0, end: size - 1 };
  if (range) headers.set('content-range', `bytes ${start}-${end}/${size}`);
  headers.set('content-length', String(end + 1 - start));
  headers.set('content-type', RUNS_IN_PAGES.test(type) ? 'application/octet-stream' : type);
  headers.set('content-disposition', attachment(filename || lastNameOf(name)));
  const body =
    request.method === 'GET'
      ? await bodyOf(download(context, located, { start, end }), request.signal)
      : null;
  return new Response(body, { status: range ? 206 : 200, headers });
}

export async function serve(
  context: Context,
  ref: string,
  request: Request,
  options?: ServeOptions,
): Promise<Response> {
  const { filename } = readOptions(options, { filename: STRING }, 'serve');
  if (typeof request?.headers?.get !== 'function')
    throw invalidOption('request', 'a web Request, such as new Request(url, { method, headers })');
  if (request.method !== 'GET' && request.method !== 'HEAD')
    return withText(request, 405, 'Only GET and HEAD are allowed.', { allow: 'GET, HEAD' });
  try {
    return await respond(context, await locate(context, ref, { fresh: true }), request, filename);
  } catch (error) {
    // The errors' own messages name the store's place, which is not for the client.
    if (hasCode(error, 'not_found')) return withText(request, 404, 'There is no such file.');
    if (hasCode(error, 'expired')) return withText(request, 410, 'The file has expired.');
    throw error;
  }
}
