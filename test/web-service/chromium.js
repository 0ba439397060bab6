// Headless Chromium, driven through its DevTools pipe. It can reach nothing but 127.0.0.1.
import { spawn } from 'node:child_process';
import { EventEmitter, on, once } from 'node:events';
import { onTestFinished } from 'vitest';
import { scratch } from '../support/scratch.js';

const FLAGS = [
  ...['--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-sync'],
  ...['--disable-background-networking', '--disable-component-update', '--no-proxy-server'],
  ...['--remote-debugging-pipe', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
];

export async function startChromium() {
  const [profile, downloads] = [scratch(), scratch()];
  const stdio = ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'];
  const browser = spawn('chromium', [...FLAGS, `--user-data-dir=${profile}`], { stdio });
  const closed = once(browser, 'close');
  const messages = new EventEmitter();
  let unread = '';
  browser.stdio[4].setEncoding('utf8').on('data', (text) => {
    const parts = (unread + text).split('\0');
    unread = parts.pop();
    for (const { id, method, params } of parts.map((part) => JSON.parse(part)))
      messages.emit(method ?? `reply ${id}`, params);
  });
  let id = 0;
  function send(method, params) {
    browser.stdio[3].write(`${JSON.stringify({ id: ++id, method, params })}\0`);
    return once(messages, `reply ${id}`);
  }
  onTestFinished(() => {
    send('Browser.close');
    return closed;
  });
  const behavior = { behavior: 'allow', downloadPath: downloads, eventsEnabled: true };
  await send('Browser.setDownloadBehavior', behavior);

  const open = (url) => send('Target.createTarget', { url });
  /** Opens `url`, and waits for the download that this starts to end. Gives its last state. */
  async function download(url) {
    const progress = on(messages, 'Browser.downloadProgress');
    await open(url);
    for await (const [{ state }] of progress) if (state !== 'inProgress') return state;
  }
  return { downloads, open, download };
}
