// A loopback proxy before a real S3 server, which behaves as other providers do.
import { once } from 'node:events';
import http from 'node:http';
import { buffer } from 'node:stream/consumers';

const refusal = (status, code) => ({
  status,
  body: `<Error><Code>${code}</Code><Message>${code}</Message></Error>`,
});

/** Each makes a function that may answer a request `{ method, key, query, headers, body }` itself. */
export const QUIRKS = {
  oneWriteASecond() {
    const written = new Map();
    return ({ method, key, query }) => {
      if (!['PUT', 'DELETE'].includes(method) || query.has('uploadId')) return undefined;
      if (performance.now() - written.get(key) < 1000) return refusal(429, 'TooManyRequests');
      written.set(key, performance.now());
    };
  },

  /** AWS wants a part's checksum declared at the start of the upload, and repeated at its end. */
  strictChecksums() {
    const declared = new Map();
    return ({ method, key, query, headers, body }) => {
      if (method === 'POST' && query.has('uploads'))
        declared.set(key, headers['x-amz-checksum-algorithm'] === 'CRC32');
      if (!query.has('uploadId') || method === 'DELETE') return undefined;
      const count = (tag) => String(body).split(tag).length - 1;
      const hasChecksums =
        method === 'PUT'
          ? 'x-amz-checksum-crc32' in headers
          : count('<ChecksumCRC32>') === count('<Part>');
      if (hasChecksums !== declared.get(key)) return refusal(400, 'InvalidRequest');
    };
  },

  shortKeys() {
    return ({ key, query, body }) => {
      const deleted = query.has('delete') ? String(body).match(/(?<=<Key>)[^<]*/g) : [];
      if ([key, ...deleted].some((each) => Buffer.byteLength(each) > 1024))
        return refusal(400, 'KeyTooLongError');
    };
  },

  noUploadsByPrefix() {
    return ({ method, query }) => {
      if (method === 'GET' && query.has('uploads') && query.get('prefix').endsWith('/'))
        return { status: 200, body: '<ListMultipartUploadsResult></ListMultipartUploadsResult>' };
    };
  },

  /** Taking the header away would break the signature, so this only claims to have written. */
  ignoring(header) {
    return ({ method, headers }) => {
      if (method === 'PUT' && header in headers) return { status: 200, headers: { etag: '"1"' } };
    };
  },

  noConditions() {
    return ({ headers }) => {
      if ('if-match' in headers || 'if-none-match' in headers)
        return refusal(501, 'NotImplemented');
    };
  },
};

/** `log` has each request, with the `status` that a quirk gave it. */
export async function proxy(endpoint, ...quirks) {
  const log = [];
  const server = http.createServer(async (incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const { pathname, searchParams: query } = new URL(url, endpoint);
    const key = decodeURIComponent(pathname.split('/').slice(2).join('/'));
    const body = await buffer(incoming);
    const answer = quirks.reduce(
      (found, quirk) => found ?? quirk({ method, key, query, headers, body }),
      undefined,
    );
    log.push({ method, key, headers, status: answer?.status });
    if (answer) return outgoing.writeHead(answer.status, answer.headers).end(answer.body);
    const onward = http.request(endpoint, { method, path: url, headers }, (response) =>
      response.pipe(outgoing.writeHead(response.statusCode, response.headers)),
    );
    onward.on('error', () => outgoing.destroy()).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  return { endpoint: `http://127.0.0.1:${server.address().port}`, log, close };
}
