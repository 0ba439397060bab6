#pragma once

#include <node_api.h>

#include <span>

#include "outcome.h"
#include "request.h"

namespace rootguard {

// [operation, handle, path, flags, x, y, data or second handle, second path]
constexpr size_t kRequestArguments = 8;

// False, with a JavaScript exception pending, when the arguments are not a request.
bool readRequest(napi_env env, std::span<const napi_value> arguments, Request& request);

// Allocates a synchronous call's result as a Buffer, unless it is likely to become a string.
class BufferAllocator final : public Allocator {
 public:
  BufferAllocator(napi_env env, const Request& request) : env_(env), text_(request.has(kText)) {}
  char* allocate(size_t size) override;

  napi_value buffer = nullptr;

 private:
  napi_env env_;
  bool text_;
};

// How a result's bytes reach JavaScript.
struct Delivery {
  bool text = false;
  // The Buffer that they were read into, if any.
  napi_value buffer = nullptr;
  // Node frees adopted memory only as the event loop turns, so synchronous calls must copy.
  bool adopt = false;
};

// A number (a failure if negative), [after, says, inSecond] for a link, a handle, or bytes.
napi_value writeOutcome(napi_env env, Outcome& outcome, const Delivery& delivery);

// Copies an outcome's stat fields to record `index` of a BigInt64Array's memory.
void writeFields(const Outcome& outcome, std::span<char> records, size_t index);

// The memory of a typed array; empty for any other value.
std::span<char> bytesOf(napi_env env, napi_value value);

}  // namespace rootguard
