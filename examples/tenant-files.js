// An HTTP handler that stores and serves each tenant's files, and nobody else's.
import { once } from 'node:events';
import { pipeline } from 'node:stream/promises';
import { isRefusal } from 'rootguard';

const RULES = { deny: ['.*'] };
const MAX_BYTES = 10_000_000;
const STATUS = { ENOENT: 404, ENOTDIR: 404, EISDIR: 404, limit_exceeded: 413 };

/** `tenantOf(request)` authenticates, and gives the name of a directory in `root`. */
export function tenantFiles(root, tenantOf) {
  return async (request, response) => {
    let files;
    try {
      files = root.sub(tenantOf(request), RULES);
      // The path is used as it comes: there is nothing to check or normalise.
      const path = decodeURIComponent(request.url.slice(1));
      if (request.method === 'PUT') {
        await files.write(path, request, { maxBytes: MAX_BYTES });
        response.writeHead(201).end();
      } else {
        const body = files.fs.createReadStream(path);
        // Fails here, while a status can still be sent.
        await once(body, 'readable');
        await pipeline(body, response);
      }
    } catch (error) {
      if (!response.headersSent)
        response.writeHead(isRefusal(error) ? 403 : (STATUS[error.code] ?? 400));
      response.end();
    } finally {
      files?.close();
    }
  };
}
