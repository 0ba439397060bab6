#pragma once

#include <string>
#include <string_view>

#include "request.h"
#include "stat.h"

namespace rootguard::windows {

// How to open a name. Attributes can always be read, and others may always read, write and delete.
struct How {
  ACCESS_MASK access = 0;
  ULONG disposition = nt::kOpen;
  ULONG options = 0;
  // For an entry that this open makes.
  ULONG attributes = FILE_ATTRIBUTE_NORMAL;
  // A link is the entry itself, and no reason to stop.
  bool itself = false;
};

// A name in an open directory.
struct Entry {
  Fd directory;
  // Empty when `directory` is the entry itself.
  std::u16string name;
  // How many names of the path follow it.
  size_t after = 0;

  explicit operator bool() const { return static_cast<bool>(directory); }
  [[nodiscard]] HANDLE at() const { return directory.get(); }
  [[nodiscard]] Status failure() const { return directory.failure(); }
};

// An open entry, or a failure.
struct Found {
  Fd fd;
  Facts facts;

  explicit Found(Status failure) : fd(failure) {}
  explicit Found(Fd opened) : fd(std::move(opened)) {}
  explicit operator bool() const { return static_cast<bool>(fd); }
  [[nodiscard]] HANDLE get() const { return fd.get(); }
  [[nodiscard]] Status failure() const { return fd.failure(); }
};

// Reaches one target of a request, a name at a time. No method follows a link or accepts an 8.3
// alias: each fails with kLink instead, and says in the outcome where that name leads.
class Walk {
 public:
  Walk(const Request& request, const Target& target, Outcome& outcome)
      : target_(target), second_(&target == &request.second), link_(outcome.link) {}
  Walk(const Request& request, Outcome& outcome) : Walk(request, request.target, outcome) {}

  Found open(const How& how) { return openIn(parent(), how); }

  // The first name of the path.
  Entry first();

  // The name after `entry`, which has been opened as `directory`.
  Entry next(const Entry& entry, Found directory);

  // The last name of the path.
  Entry parent();

  Found openIn(const Entry& entry, const How& how);

 private:
  Entry take(Fd directory, size_t after);
  Status judge(const Entry& entry, Found& found, bool itself);
  Status stopAt(const Entry& entry, std::string says);

  const Target& target_;
  bool second_;
  Link& link_;
  std::string_view rest_;
};

// Opens one name, or with "" the handle again, and never goes where a reparse point says.
Fd openAt(HANDLE directory, std::u16string_view name, const How& how);

inline Fd reopen(HANDLE file, ACCESS_MASK access) { return openAt(file, u"", {.access = access}); }

}  // namespace rootguard::windows
