#include "marshal.h"

#include <array>
#include <cstring>
#include <utility>

#include "operations.h"

namespace rootguard {
namespace {

constexpr size_t kLargeBytes = size_t{64} * 1024;
// From here on an async call's text stays bytes, which TypeScript decodes a piece at a time.
constexpr size_t kLargeText = size_t{4} * 1024 * 1024;
constexpr size_t kLongestString = size_t{256} * 1024 * 1024;

// False if the value is not a string.
bool readString(napi_env env, napi_value value, std::string& out) {
  std::array<char, 512> room;  // NOLINT(*-member-init)
  size_t length = 0;
  if (napi_get_value_string_utf8(env, value, room.data(), room.size(), &length) != napi_ok) {
    return false;
  }
  // A cut falls between characters, so up to three bytes of a full buffer may be unused.
  if (length + 4 < room.size()) {
    out.assign(room.data(), length);
    return true;
  }
  napi_get_value_string_utf8(env, value, nullptr, 0, &length);
  out.resize(length);
  napi_get_value_string_utf8(env, value, out.data(), length + 1, &length);
  return true;
}

void readPath(napi_env env, napi_value value, std::string& out) {
  if (readString(env, value, out)) return;
  const std::span<char> bytes = bytesOf(env, value);
  out.assign(bytes.begin(), bytes.end());
}

SharedHandle* readHandle(napi_env env, napi_value value) {
  void* box = nullptr;
  napi_get_value_external(env, value, &box);
  return static_cast<SharedHandle*>(box);
}

// The finalizer also runs when a worker ends, so no descriptor or lock outlives its thread.
napi_value writeHandle(napi_env env, SharedHandle handle) {
  auto* box = new SharedHandle(std::move(handle));
  const auto finalize = [](napi_env, void* data, void*) {
    delete static_cast<SharedHandle*>(data);
  };
  napi_value value = nullptr;
  if (napi_create_external(env, box, finalize, nullptr, &value) != napi_ok) delete box;
  return value;
}

bool isAscii(std::string_view bytes) {
  unsigned char seen = 0;
  for (const char byte : bytes) seen |= static_cast<unsigned char>(byte);
  return seen < 0x80;
}

napi_value copyBytes(napi_env env, std::string_view bytes, bool text) {
  napi_value value = nullptr;
  if (text && bytes.size() <= kLongestString && isAscii(bytes)) {
    napi_create_string_latin1(env, bytes.data(), bytes.size(), &value);
  } else {
    napi_create_buffer_copy(env, bytes.size(), bytes.data(), nullptr, &value);
  }
  return value;
}

napi_value writeBytes(napi_env env, Bytes& bytes, const Delivery& delivery) {
  if (!bytes.owned() && bytesOf(env, delivery.buffer).size() == bytes.view.size()) {
    return delivery.buffer;
  }
  if (delivery.adopt && bytes.view.size() >= (delivery.text ? kLargeText : kLargeBytes)) {
    const auto finalize = [](napi_env, void* data, void*) { std::free(data); };
    napi_value value = nullptr;
    // Electron forbids external buffers.
    if (napi_create_external_buffer(env, bytes.view.size(), const_cast<char*>(bytes.view.data()),
                                    finalize, nullptr, &value) == napi_ok) {
      bytes.release();
      return value;
    }
  }
  return copyBytes(env, bytes.view, delivery.text);
}

napi_value writeNumber(napi_env env, int64_t number) {
  napi_value value = nullptr;
  napi_create_int64(env, number, &value);
  return value;
}

napi_value writeLink(napi_env env, const Link& link) {
  napi_value value = nullptr;
  napi_create_array_with_length(env, 3, &value);
  napi_set_element(env, value, 0, writeNumber(env, static_cast<int64_t>(link.after)));
  napi_set_element(env, value, 1, copyBytes(env, link.says, true));
  napi_set_element(env, value, 2, writeNumber(env, link.inSecond ? 1 : 0));
  return value;
}

}  // namespace

std::span<char> bytesOf(napi_env env, napi_value value) {
  void* data = nullptr;
  size_t length = 0;
  bool isView = false;
  napi_is_typedarray(env, value, &isView);
  if (isView) napi_get_buffer_info(env, value, &data, &length);
  return {static_cast<char*>(data), length};
}

bool readRequest(napi_env env, std::span<const napi_value> arguments, Request& request) {
  const size_t count = arguments.size();
  if (count < 2 || napi_get_value_uint32(env, arguments[0], &request.operation) != napi_ok ||
      !isOperation(request.operation)) {
    napi_throw_type_error(env, nullptr, "rootguard: not a request that this addon knows");
    return false;
  }
  if (SharedHandle* handle = readHandle(env, arguments[1])) {
    request.target.handle =
        pathUse(request.operation) == Path::kTakes ? std::move(*handle) : *handle;
  }
  if (count > 2) readPath(env, arguments[2], request.target.path);
  if (count > 3) napi_get_value_uint32(env, arguments[3], &request.flags);
  if (count > 4) napi_get_value_double(env, arguments[4], &request.x);
  if (count > 5) napi_get_value_double(env, arguments[5], &request.y);
  request.flags &= ~kInline;
  if (count <= 6) return true;
  if (const SharedHandle* handle = readHandle(env, arguments[6])) {
    request.second.handle = *handle;
    if (count > 7) readPath(env, arguments[7], request.second.path);
  } else if (!readString(env, arguments[6], request.text)) {
    request.buffer = bytesOf(env, arguments[6]);
  }
  return true;
}

char* BufferAllocator::allocate(size_t size) {
  if (text_ && size < kLargeBytes) return nullptr;
  void* data = nullptr;
  napi_create_buffer(env_, size, &data, &buffer);
  return static_cast<char*>(data);
}

napi_value writeOutcome(napi_env env, Outcome& outcome, const Delivery& delivery) {
  if (outcome.status == kLink) return writeLink(env, outcome.link);
  if (outcome.status >= 0 && outcome.handle) return writeHandle(env, std::move(outcome.handle));
  if (outcome.status >= 0 && outcome.bytes.view.data() != nullptr) {
    return writeBytes(env, outcome.bytes, delivery);
  }
  return writeNumber(env, outcome.status);
}

void writeFields(const Outcome& outcome, std::span<char> records, size_t index) {
  if (!outcome.fields || (index + 1) * sizeof(Fields) > records.size()) return;
  std::memcpy(records.data() + (index * sizeof(Fields)), outcome.fields->data(), sizeof(Fields));
}

}  // namespace rootguard
