// A service that converts an uploaded text file's line endings to LF in a confined command, and
// answers with a link that expires. The link works after the workspace is gone.
//
//   node examples/web-service.js 8080
//   curl --data-binary @notes.txt 'http://127.0.0.1:8080/convert?name=notes.txt'
//   curl --remote-name --remote-header-name LINK
import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { openWorkspaces } from 'rootguard';

const STATUSES = { limit_exceeded: 413, contract_violation: 422, verification_failed: 422 };

async function verify([file]) {
  for await (const chunk of file.stream())
    if (chunk.includes(0)) throw new Error('the upload is not text');
}

/** Pins the upload, runs the command on it, and verifies and delivers what that wrote. */
function convert(workspaces, upload, name) {
  // Of the user's name for the file, only a plain extension reaches the disk and the command.
  const output = `result${/\.\w{1,10}$/.exec(name)?.[0] ?? '.txt'}`;
  const manifest = {
    inputs: { upload: { data: upload } },
    outputs: { [output]: {} },
    maxBytes: 100e6,
    keep: '1h',
    retain: '1d',
  };
  return workspaces.run(manifest, async (ws) => {
    const script = `tr -d '\\r' < inputs/upload > outputs/${output}`;
    const { exitCode, stderr } = await ws.exec(script, { timeout: 60_000 });
    if (exitCode !== 0) throw new Error(`The command exited with ${exitCode}: ${stderr}`);
    return (await ws.deliver({ verify })).artifacts[0];
  });
}

/** Every machine that serves the same store needs the same `secret`. */
export function createService(workspaces, { secret, linkSeconds = 600 }) {
  const sign = (fields) => createHmac('sha256', secret).update(JSON.stringify(fields)).digest();

  async function upload(incoming, url) {
    const name = url.searchParams.get('name') ?? 'result.txt';
    const { ref, size, sha256 } = await convert(workspaces, incoming, name);
    // A ref is a name and no secret, so it is the signature that grants the download.
    const until = String(Date.now() + linkSeconds * 1000);
    const signature = sign([ref, name, until]).toString('hex');
    const query = new URLSearchParams({ ref, name, until, signature });
    return Response.json(
      { link: `${url.origin}/download?${query}`, size, sha256 },
      { status: 201 },
    );
  }

  function download({ method, headers }, url) {
    const { ref, name, until, signature = '' } = Object.fromEntries(url.searchParams);
    const [given, expected] = [Buffer.from(signature, 'hex'), sign([ref, name, until])];
    if (given.length !== expected.length || !timingSafeEqual(given, expected))
      return new Response('This link is not valid.\n', { status: 403 });
    if (Date.now() > Number(until))
      return new Response('This link has expired.\n', { status: 410 });
    return workspaces.serve(ref, new Request(url, { method, headers }), { filename: name });
  }

  async function answer(incoming) {
    try {
      const url = new URL(incoming.url, `http://${incoming.headers.host}`);
      if (url.pathname === '/download') return await download(incoming, url);
      if (url.pathname === '/convert' && incoming.method === 'POST')
        return await upload(incoming, url);
      return new Response('POST a file to /convert?name=NAME.\n', { status: 404 });
    } catch (error) {
      // A message may name paths on this machine, so the client gets only the code.
      if (error.code in STATUSES)
        return Response.json({ error: error.code }, { status: STATUSES[error.code] });
      console.error(error);
      return new Response(null, { status: 500 });
    }
  }

  return http.createServer(async (incoming, outgoing) => {
    const { status, headers, body } = await answer(incoming);
    outgoing.writeHead(status, Object.fromEntries(headers));
    // If the client leaves or the store fails, this ends both the read and the connection.
    await pipeline(body ?? [], outgoing).catch(() => {});
  });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const workspaces = openWorkspaces({ dir: fs.mkdtempSync(join(tmpdir(), 'web-service-')) });
  setInterval(() => workspaces.reap().catch(console.error), 600_000);
  const server = createService(workspaces, { secret: randomBytes(32) });
  await once(server.listen(Number(process.argv[2] ?? 8080), '127.0.0.1'), 'listening');
  console.log(
    `Listening on http://127.0.0.1:${server.address().port}, with runs in ${workspaces.dir}`,
  );
}
