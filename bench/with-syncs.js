// Loaded into the reference MCP server, this gives its writes the two syncs that ours have.
import fs from 'node:fs/promises';
import { dirname } from 'node:path';

const { rename, writeFile } = fs;

async function syncParent(path) {
  const directory = await fs.open(dirname(path));
  await directory.sync();
  await directory.close();
}

// It creates a file in place, and replaces one by way of a temporary file.
fs.writeFile = async (path, data, { flag }) => {
  await writeFile(path, data, { flag, flush: true });
  if (flag === 'wx') await syncParent(path);
};

fs.rename = async (from, to) => {
  await rename(from, to);
  await syncParent(to);
};
