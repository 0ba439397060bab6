// The part of ntdll that takes names relative to a handle, which Win32 does not. It is declared
// here because the user-mode headers of MSVC and MinGW each leave out different pieces.
#pragma once

#include <windows.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace rootguard::nt {

using Result = LONG;

constexpr Result kBufferOverflow = static_cast<Result>(0x80000005);
constexpr Result kNoMoreFiles = static_cast<Result>(0x80000006);
constexpr Result kNotImplemented = static_cast<Result>(0xC0000002);
constexpr Result kInvalidInfoClass = static_cast<Result>(0xC0000003);
constexpr Result kInvalidParameter = static_cast<Result>(0xC000000D);
constexpr Result kNoSuchFile = static_cast<Result>(0xC000000F);
constexpr Result kInvalidDeviceRequest = static_cast<Result>(0xC0000010);
constexpr Result kNameNotFound = static_cast<Result>(0xC0000034);
constexpr Result kNameCollision = static_cast<Result>(0xC0000035);
constexpr Result kDeletePending = static_cast<Result>(0xC0000056);
constexpr Result kFileIsADirectory = static_cast<Result>(0xC00000BA);
constexpr Result kNotSupported = static_cast<Result>(0xC00000BB);
constexpr Result kFileDeleted = static_cast<Result>(0xC0000123);
constexpr Result kReparsePointEncountered = static_cast<Result>(0xC000050B);

// Attributes of a name.
constexpr ULONG kCaseInsensitive = 0x40;
constexpr ULONG kOpenIfPresent = 0x80;
constexpr ULONG kDontReparse = 0x1000;

// Dispositions. None that overwrites is used: truncating waits until the file has been checked.
constexpr ULONG kOpen = 1;
constexpr ULONG kCreate = 2;
constexpr ULONG kOpenOrCreate = 3;

// Options of an open.
constexpr ULONG kDirectoryFile = 0x1;
constexpr ULONG kWriteThrough = 0x2;
constexpr ULONG kSynchronous = 0x20;
constexpr ULONG kBackupIntent = 0x4000;
constexpr ULONG kOpenReparsePoint = 0x200000;

// NOLINTNEXTLINE(performance-enum-size)
enum class FileClass : ULONG {
  kFullDirectory = 2,
  kBasic = 4,
  kRename = 10,
  kLink = 11,
  kDisposition = 13,
  kAll = 18,
  kEndOfFile = 20,
  kNormalizedName = 48,
  kDispositionEx = 64,
  kRenameEx = 65,
};

// NOLINTNEXTLINE(performance-enum-size)
enum class VolumeClass : ULONG { kVolume = 1, kFullSize = 7 };

struct String {
  // The caller has checked that the text is shorter than kLongestString.
  explicit String(std::u16string_view text)
      : length(static_cast<USHORT>(text.size() * 2)), room(length), buffer(text.data()) {}
  USHORT length, room;
  const char16_t* buffer;
};
constexpr size_t kLongestString = 32767;

struct Object {
  Object(HANDLE directory, const String& path, ULONG flags)
      : root(directory), name(&path), attributes(flags) {}
  ULONG size = sizeof(Object);
  HANDLE root;
  const String* name;
  ULONG attributes;
  void* security = nullptr;
  void* quality = nullptr;
};

struct IoStatus {
  void* status = nullptr;
  ULONG_PTR information = 0;
};

// When it is set, a zero leaves that field as it is.
struct Basic {
  int64_t created, accessed, written, changed;
  ULONG attributes;
};

struct All {
  Basic basic;
  int64_t allocated, size;
  ULONG links;
  BOOLEAN deletePending, isDirectory;
  int64_t index;
  // Fields that are not used, and the start of a name that is left to overflow.
  std::array<int64_t, 4> rest;
};
static_assert(sizeof(All) == 104);

struct DirectoryEntry {
  ULONG next, index;
  int64_t created, accessed, written, changed, size, allocated;
  ULONG attributes, nameBytes;
  // Meaningful only with FILE_ATTRIBUTE_REPARSE_POINT.
  ULONG reparseTag;
  char16_t first;

  [[nodiscard]] std::u16string_view name() const { return {&first, nameBytes / 2}; }
};
static_assert(offsetof(DirectoryEntry, first) == 68);

constexpr size_t kLongestName = 255;

// For a rename or a link. The older classes read only the low byte of `flags`, as "replace".
struct NewName {
  ULONG flags;
  HANDLE directory;
  ULONG nameBytes;
  std::array<char16_t, kLongestName + 1> name;
};
static_assert(offsetof(NewName, name) == 2 * sizeof(HANDLE) + 4);

extern "C" {
NTSYSAPI Result NTAPI NtCreateFile(HANDLE* file, ACCESS_MASK access, const Object* object,
                                   IoStatus* io, const int64_t* allocation, ULONG attributes,
                                   ULONG share, ULONG disposition, ULONG options, void* extended,
                                   ULONG extendedSize);
NTSYSAPI Result NTAPI NtQueryInformationFile(HANDLE file, IoStatus* io, void* out, ULONG size,
                                             FileClass which);
NTSYSAPI Result NTAPI NtSetInformationFile(HANDLE file, IoStatus* io, const void* in, ULONG size,
                                           FileClass which);
NTSYSAPI Result NTAPI NtQueryVolumeInformationFile(HANDLE file, IoStatus* io, void* out, ULONG size,
                                                   VolumeClass which);
NTSYSAPI Result NTAPI NtQueryDirectoryFile(HANDLE directory, HANDLE event, void* routine,
                                           void* context, IoStatus* io, void* out, ULONG size,
                                           FileClass which, BOOLEAN single, const String* mask,
                                           BOOLEAN restart);
NTSYSAPI Result NTAPI NtCreateEvent(HANDLE* event, ACCESS_MASK access, const Object* object,
                                    ULONG type, BOOLEAN isSet);
NTSYSAPI Result NTAPI NtOpenEvent(HANDLE* event, ACCESS_MASK access, const Object* object);
NTSYSAPI ULONG NTAPI RtlNtStatusToDosError(Result result);
}

// A structure that ends in a name is filled even if the name does not fit.
constexpr Result apartFromName(Result result) { return result == kBufferOverflow ? 0 : result; }

template <typename T>
Result query(HANDLE file, FileClass which, T& out) {
  IoStatus io;
  return NtQueryInformationFile(file, &io, &out, sizeof(out), which);
}

template <typename T>
Result query(HANDLE file, VolumeClass which, T& out) {
  IoStatus io;
  return NtQueryVolumeInformationFile(file, &io, &out, sizeof(out), which);
}

template <typename T>
Result set(HANDLE file, FileClass which, const T& in) {
  IoStatus io;
  return NtSetInformationFile(file, &io, &in, sizeof(in), which);
}

// How FAT, shares and older systems answer an information class that they lack.
constexpr bool isUnsupported(Result result) {
  return result == kInvalidParameter || result == kInvalidInfoClass || result == kNotSupported ||
         result == kNotImplemented || result == kInvalidDeviceRequest;
}

}  // namespace rootguard::nt
