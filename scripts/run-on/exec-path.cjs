// A Node that needs an emulator or another loader cannot be started by its own path.
process.execPath = process.env.ROOTGUARD_NODE;
