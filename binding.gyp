{
  "targets": [
    {
      "target_name": "rootguard",
      "sources": [
        "native/addon.cc",
        "native/batch.cc",
        "native/marshal.cc",
        "native/operations.cc",
        "native/trail.cc",
        "native/posix/contents.cc",
        "native/posix/copy.cc",
        "native/posix/entries.cc",
        "native/posix/handle.cc",
        "native/posix/list.cc",
        "native/posix/metadata.cc",
        "native/posix/open.cc",
        "native/posix/stat.cc",
        "native/posix/walk.cc"
      ],
      "include_dirs": ["native", "<!(node -p \"require('node-addon-api').include_dir\")"],
      "defines": [
        "NAPI_VERSION=8",
        "NAPI_DISABLE_CPP_EXCEPTIONS",
        "NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS"
      ],
      "cflags_cc!": ["-fno-exceptions"],
      "cflags_cc": ["-std=c++20", "-fvisibility=hidden"]
    }
  ]
}
