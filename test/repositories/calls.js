// The calls of the property test on faults, which a worker makes too.
async function resumed(workspaces, id, work) {
  const ws = await workspaces.resume(id, { authorize: () => true });
  try {
    await work(ws);
  } finally {
    await ws.close();
  }
}

export const CALLS = {
  apply: (workspaces, id) => workspaces.apply(id, 'repo'),
  merge: (workspaces, id) => workspaces.merge(id, 'repo'),
  deliver: (workspaces, id) => resumed(workspaces, id, (ws) => ws.deliver()),
  close: (workspaces, id) => resumed(workspaces, id, () => {}),
  reap: (workspaces) => workspaces.reap(),
  reapLater: (workspaces) => workspaces.reap({ now: new Date(Date.now() + 2 * 86_400_000) }),
};
