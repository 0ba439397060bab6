{
  "conditions": [
    # scripts/prebuild builds the launcher that ships by itself, once for both C libraries.
    ["OS == 'linux' and '<!(node -p \"process.env.PREBUILD_PLATFORM || 0\")' == '0'", {
      "targets": [
        {
          "target_name": "rootguard-launcher",
          "type": "executable",
          "sources": [
            "../posix/terminal.cc",
            "broker/addresses.cc",
            "broker/broker.cc",
            "broker/call.cc",
            "broker/entries.cc",
            "broker/metadata.cc",
            "broker/open.cc",
            "broker/resolve.cc",
            "broker/rules.cc",
            "broker/signals.cc",
            "broker/sockets.cc",
            "broker/watches.cc",
            "channel.cc",
            "command.cc",
            "filter.cc",
            "landlock.cc",
            "main.cc",
            "namespaces.cc",
            "policy.cc",
            "processes.cc",
            "scratch.cc",
            "server.cc",
            "system.cc",
          ],
          "include_dirs": [".."],
          "cflags!": ["-O3"],
          "cflags_cc": ["-std=c++20", "-O2", "-Wno-missing-field-initializers"],
          "ldflags!": ["-rdynamic"],
          "ldflags": ["-static"],
        },
      ],
    }],
  ],
}
