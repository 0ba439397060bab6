// The example service's downloads, in a real browser and with curl.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import http from 'node:http';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { scratch } from '../support/scratch.js';
import { sha256, until } from '../workspace/set-up.js';
import { startChromium } from './chromium.js';
import { listen, startService } from './service.js';

const TEXT = randomBytes(10e6).toString('hex');

test('a download arrives whole, and its name stays a name', { timeout: 120_000 }, async () => {
  const { linkTo } = await startService();
  const { downloads, download } = await startChromium();
  expect(await download(await linkTo('large.txt', TEXT))).toBe('completed');
  expect(sha256(fs.readFileSync(join(downloads, 'large.txt')))).toBe(sha256(TEXT));

  for (const name of [
    '季度 报告.txt',
    `it's "a"; filename=b.txt`,
    'c\r\nSet-Cookie: d=e.txt',
    '../f.txt',
  ])
    expect(await download(await linkTo(name, 'text'))).toBe('completed');
  // Chromium puts "_" for the characters that some systems forbid in a name.
  expect(fs.readdirSync(downloads).sort()).toEqual([
    '_f.txt',
    'c__Set-Cookie_ d=e.txt',
    "it's _a_; filename=b.txt",
    'large.txt',
    '季度 报告.txt',
  ]);
});

test('delivered HTML, SVG and scripts do not run', { timeout: 120_000 }, async () => {
  const { linkTo } = await startService();
  const pages = new Map();
  const ran = new Set();
  const site = await listen(
    http.createServer(({ url }, response) => {
      if (url.startsWith('/ran/')) ran.add(url.slice(5));
      const [type, body] = pages.get(url) ?? ['text/plain', ''];
      response.writeHead(200, { 'content-type': type }).end(body);
    }),
  );
  // The request is synchronous, so it has arrived before the page that ran it has loaded.
  const report = (what) =>
    `{ const r = new XMLHttpRequest(); r.open('GET', '${site}/ran/${what}', false); r.send(); }`;
  const filesOf = (who) => ({
    html: ['text/html', `<script>${report(`${who}.html`)}</script>`],
    svg: [
      'image/svg+xml',
      `<svg xmlns="http://www.w3.org/2000/svg"><script>${report(`${who}.svg`)}</script></svg>`,
    ],
    js: ['text/javascript', report(`${who}.js`)],
  });
  const links = { control: {}, delivered: {} };
  for (const [kind, page] of Object.entries(filesOf('control'))) {
    pages.set(`/control.${kind}`, page);
    links.control[kind] = `${site}/control.${kind}`;
  }
  for (const [kind, [, body]] of Object.entries(filesOf('delivered')))
    links.delivered[kind] = await linkTo(`a.${kind}`, body);

  const { open, download } = await startChromium();
  for (const link of Object.values(links.delivered)) expect(await download(link)).toBe('completed');
  for (const [who, { html, svg, js }] of Object.entries(links)) {
    const elements = `<iframe src="${html}"></iframe><iframe src="${svg}"></iframe><script src="${js}"></script>`;
    pages.set(`/${who}`, ['text/html', `<body onload="${report(who)}">${elements}`]);
    await open(`${site}/${who}`);
    await until(() => ran.has(who));
  }
  const controls = ['control', 'control.html', 'control.js', 'control.svg'];
  expect([...ran].sort()).toEqual([...controls, 'delivered']);
});

test('curl resumes an interrupted download', async () => {
  const link = await (await startService()).linkTo('large.txt', TEXT);
  const path = join(scratch(), 'large.txt');
  const sh = (script) => promisify(execFile)('sh', ['-c', script, 'sh', link, path]);
  await sh('curl -s --noproxy "*" "$1" | head -c 3000001 >"$2"');
  const { stdout } = await sh(
    'curl -s --noproxy "*" -C - -o "$2" -w "%{http_code} %{size_download}" "$1"',
  );
  expect(stdout).toBe(`206 ${TEXT.length - 3_000_001}`);
  expect(sha256(fs.readFileSync(path))).toBe(sha256(TEXT));
});
