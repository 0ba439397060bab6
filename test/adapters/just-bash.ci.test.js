import { generateText, stepCountIs, tool } from 'ai';
import { Bash, InMemoryFs, MountableFs } from 'just-bash';
import { createFilesystem } from 'rootguard/adapters/just-bash';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { setUp } from '../support/scratch.js';
import { scriptedModel } from './scripted-model.js';
import { startTask } from './task.js';

test('an agent whose one tool is just-bash does the task', async () => {
  const { ws, expectDone } = await startTask();
  const mounts = [{ mountPoint: '/workspace', filesystem: createFilesystem(ws) }];
  const shell = new Bash({ fs: new MountableFs({ mounts }), cwd: '/workspace' });
  const model = scriptedModel(
    [
      'cat /workspace/inputs/orders.csv; realpath inputs',
      'echo > inputs/orders.csv',
      "sed -i 's/$1/$2/' work/repo/total.sh",
      'sh work/repo/total.sh > outputs/total.txt',
    ].map((command) => ['bash', { command }]),
  );
  const bash = tool({
    inputSchema: z.object({ command: z.string() }),
    execute: ({ command }) => shell.exec(command),
  });
  await generateText({ model, tools: { bash }, prompt: 'Sum.', stopWhen: stepCountIs(9) });
  await expectDone(model.doGenerateCalls);
});

const TREE = { 'a.txt': 'one\ntwo\n', 'dir/b.txt': 'três\n', 'dir/.hidden': '' };

test.each([
  'ls -a / /dir; cat a.txt dir/*.txt; wc -c dir/b.txt',
  'echo x > new/deep/c; echo y >> new/deep/c; cat new/deep/c',
  'cp -r dir copy; mv copy moved; find moved | sort',
  'mkdir -p p/q; rmdir p/q; rmdir dir; rm dir; rm -r p; rm -f nothing; ls',
  'ln -s /dir/b.txt link; cat link; realpath link; ln -s ../a.txt dir/up; readlink dir/up',
  'chmod 755 a.txt; test -x a.txt && stat -c %a a.txt; touch new; ls',
  "printf '\\xff\\x00' > bytes; od -c bytes; base64 bytes; gzip a.txt; zcat a.txt.gz",
  'grep -rn t /dir /a.txt; echo /**/*.txt; cat ../../a.txt; cat missing; cat dir',
])('as on its own file system: %s', async (script) => {
  const files = Object.fromEntries(Object.entries(TREE).map(([path, text]) => [`/${path}`, text]));
  const own = new InMemoryFs(files);
  // Behind a mount, the shell adds no /bin or /dev to it.
  const results = [new MountableFs({ base: own }), createFilesystem(setUp(TREE).root)].map(
    async (fs) => {
      fs.mkdirSync = undefined;
      fs.writeFileSync = undefined;
      const { stdout, exitCode } = await new Bash({ fs, cwd: '/' }).exec(script);
      return { stdout, exitCode };
    },
  );
  const [expected, actual] = await Promise.all(results);
  expect(actual).toEqual(expected);
});

test('a link that leads out and a denied file give nothing', async () => {
  const { root, top } = setUp(
    { out: { link: '../outside/secret.txt' }, '.env': 'SECRET' },
    { deny: ['.env'] },
  );
  const shell = new Bash({ fs: createFilesystem(root), cwd: '/' });
  const { stdout, stderr } = await shell.exec(
    'cat out .env; cp out copy; cat copy; grep -r S .; ls -A',
  );
  expect(stdout).toBe('out\n');
  expect(stderr).not.toContain(top);
});
