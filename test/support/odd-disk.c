// odd-disk BACKING MOUNTPOINT: a FUSE mirror of BACKING with the oddities named in the environment.
//   NEW_INODES=1  every look-up gives a new inode number
//   LACKS=errno   chmod, chown, link and rename without overwrite fail with this number
//   FROZEN_BY=f   while this file exists, look-ups, opens, reads, writes and listings wait,
//                 though for ten seconds at most
//   KEEPS_NAMES=1 the kernel may cache names, though not their attributes
//   NO_TYPES=1    listings do not give the entries' types
#define FUSE_USE_VERSION 31
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fuse3/fuse.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct fuse_file_info* File;

static int backing;
static atomic_long lookups;

static int setting(const char* name) {
  const char* value = getenv(name);
  return value ? (int)strtol(value, NULL, 10) : 0;
}
static const char* at(const char* path) { return path[1] ? path + 1 : "."; }
static int answer(long result) { return result < 0 ? -errno : (int)result; }
static int slowly(long result) {
  const int status = answer(result);
  const char* flag = getenv("FROZEN_BY");
  for (int waits = 0; flag && access(flag, F_OK) == 0; waits++) {
    if (waits == 1000) unlink(flag);
    usleep(10000);
  }
  return status;
}
#define UNLESS_LACKING(call) (setting("LACKS") ? -setting("LACKS") : answer(call))

static void* start(struct fuse_conn_info* connection, struct fuse_config* config) {
  (void)connection;
  config->use_ino = config->hard_remove = config->nullpath_ok = 1;
  config->entry_timeout = config->attr_timeout = config->negative_timeout = 0;
  if (setting("KEEPS_NAMES")) config->entry_timeout = 600;
  return NULL;
}
static int look(const char* path, struct stat* out, File file) {
  const int status = slowly(file ? fstat((int)file->fh, out)
                                 : fstatat(backing, at(path), out, AT_SYMLINK_NOFOLLOW));
  if (setting("NEW_INODES")) out->st_ino = 1000 + lookups++;
  return status;
}
static int make(const char* path, mode_t mode, File file) {
  const int fd = slowly(openat(backing, at(path), file->flags, mode));
  file->fh = fd;
  return fd < 0 ? fd : 0;
}
static int list(const char* path, void* out, fuse_fill_dir_t add, off_t from, File file,
                enum fuse_readdir_flags how) {
  (void)path, (void)from, (void)how;
  const int fd = openat((int)file->fh, ".", O_RDONLY);
  DIR* stream = fd < 0 ? NULL : fdopendir(fd);
  if (!stream) return -errno;
  for (struct dirent* entry; (entry = readdir(stream));) {
    const struct stat known = {.st_ino = entry->d_ino,
                               .st_mode = setting("NO_TYPES") ? 0 : DTTOIF(entry->d_type)};
    add(out, entry->d_name, &known, 0, 0);  // NOLINT(*EnumCastOutOfRange): no flags
  }
  return slowly(closedir(stream));
}
static int open_(const char* path, File file) { return make(path, 0, file); }
static int release(const char* path, File file) { return (void)path, answer(close((int)file->fh)); }
static int read_(const char* path, char* bytes, size_t size, off_t from, File file) {
  return (void)path, slowly(pread((int)file->fh, bytes, size, from));
}
static int write_(const char* path, const char* bytes, size_t size, off_t from, File file) {
  return (void)path, slowly(pwrite((int)file->fh, bytes, size, from));
}
static int truncate_(const char* path, off_t size, File file) {
  return (void)path, file ? answer(ftruncate((int)file->fh, size)) : -ENOSYS;
}
static int mkdir_(const char* path, mode_t mode) {
  return answer(mkdirat(backing, at(path), mode));
}
static int unlink_(const char* path) { return answer(unlinkat(backing, at(path), 0)); }
static int rmdir_(const char* path) { return answer(unlinkat(backing, at(path), AT_REMOVEDIR)); }
static int symlink_(const char* says, const char* path) {
  return answer(symlinkat(says, backing, at(path)));
}
static int readlink_(const char* path, char* says, size_t room) {
  const int length = answer(readlinkat(backing, at(path), says, room - 1));
  if (length >= 0) says[length] = '\0';
  return length < 0 ? length : 0;
}
static int rename_(const char* from, const char* to, unsigned flags) {
  if (flags && setting("LACKS")) return -setting("LACKS");
  return answer(renameat2(backing, at(from), backing, at(to), flags));
}
static int link_(const char* from, const char* to) {
  return UNLESS_LACKING(linkat(backing, at(from), backing, at(to), 0));
}
static int chmod_(const char* path, mode_t mode, File file) {
  return UNLESS_LACKING(file ? fchmod((int)file->fh, mode) : fchmodat(backing, at(path), mode, 0));
}
static int chown_(const char* path, uid_t uid, gid_t gid, File file) {
  return UNLESS_LACKING(file ? fchown((int)file->fh, uid, gid)
                             : fchownat(backing, at(path), uid, gid, AT_SYMLINK_NOFOLLOW));
}
static int utimens_(const char* path, const struct timespec times[2], File file) {
  return answer(file ? futimens((int)file->fh, times)
                     : utimensat(backing, at(path), times, AT_SYMLINK_NOFOLLOW));
}

int main(int count, char** words) {
  static const struct fuse_operations operations = {.init = start,
                                                    .getattr = look,
                                                    .create = make,
                                                    .open = open_,
                                                    .opendir = open_,
                                                    .readdir = list,
                                                    .release = release,
                                                    .releasedir = release,
                                                    .read = read_,
                                                    .write = write_,
                                                    .truncate = truncate_,
                                                    .mkdir = mkdir_,
                                                    .unlink = unlink_,
                                                    .rmdir = rmdir_,
                                                    .symlink = symlink_,
                                                    .readlink = readlink_,
                                                    .rename = rename_,
                                                    .link = link_,
                                                    .chmod = chmod_,
                                                    .chown = chown_,
                                                    .utimens = utimens_};
  if (count != 3) return 2;
  backing = open(words[1], O_RDONLY | O_DIRECTORY);
  words[1] = words[0];
  return fuse_main(2, words + 1, &operations, NULL);
}
