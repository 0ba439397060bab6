{
  "variables": {
    # prebuildify names the platform that is built for, which need not be this one.
    "platform%": "<!(node -p \"process.env.PREBUILD_PLATFORM || process.platform\")",
  },
  "includes": ["native/launcher/launcher.gypi"],
  "targets": [
    {
      "target_name": "rootguard",
      "sources": [
        "native/addon.cc",
        "native/batch.cc",
        "native/marshal.cc",
        "native/operations.cc",
        "native/scan.cc",
        "native/sieve.cc",
        "native/trail.cc",
      ],
      "include_dirs": ["native", "<!(node -p \"require('node-addon-api').include_dir\")"],
      "defines": [
        "NAPI_VERSION=8",
        "NAPI_DISABLE_CPP_EXCEPTIONS",
        "NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS",
      ],
      "cflags_cc!": ["-fno-exceptions"],
      "cflags_cc": ["-std=c++20", "-fvisibility=hidden"],
      "xcode_settings": {
        "CLANG_CXX_LANGUAGE_STANDARD": "c++20",
        "GCC_ENABLE_CPP_EXCEPTIONS": "YES",
        "GCC_SYMBOLS_PRIVATE_EXTERN": "YES",
        "MACOSX_DEPLOYMENT_TARGET": "13.0",
      },
      "msvs_settings": {
        "VCCLCompilerTool": {
          "AdditionalOptions!": ["-std:c++17"],
          "AdditionalOptions": ["-std:c++20", "-Zc:preprocessor"],
          "ExceptionHandling": 1,
        },
      },
      "conditions": [
        ["platform == 'win32'", {
          "sources": [
            "native/windows/contents.cc",
            "native/windows/copy.cc",
            "native/windows/entries.cc",
            "native/windows/handle.cc",
            "native/windows/host.cc",
            "native/windows/list.cc",
            "native/windows/lock.cc",
            "native/windows/mappings.cc",
            "native/windows/metadata.cc",
            "native/windows/open.cc",
            "native/windows/security.cc",
            "native/windows/stat.cc",
            "native/windows/symlink.cc",
            "native/windows/walk.cc",
          ],
          "defines": ["NOMINMAX", "WIN32_LEAN_AND_MEAN"],
          "defines!": ["_HAS_EXCEPTIONS=0", "_FILE_OFFSET_BITS=64"],
          "libraries": ["-lntdll", "-ladvapi32"],
        }, {
          "sources": [
            "native/posix/contents.cc",
            "native/posix/copy.cc",
            "native/posix/entries.cc",
            "native/posix/handle.cc",
            "native/posix/list.cc",
            "native/posix/mappings.cc",
            "native/posix/metadata.cc",
            "native/posix/open.cc",
            "native/posix/process.cc",
            "native/posix/stat.cc",
            "native/posix/terminal.cc",
            "native/posix/walk.cc",
          ],
        }],
      ],
    },
  ],
}
