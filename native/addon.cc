// The bindings: every operation, alone or in a batch, on this thread or on libuv's pool.
//
// Calls use Node-API's C functions, which return a status once a worker has been terminated,
// where the C++ wrappers would abort the process.
#include <napi.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "batch.h"
#include "marshal.h"
#include "operations.h"
#include "process_calls.h"

namespace rootguard {
namespace {

struct Call {
  Call(napi_env env, napi_callback_info info) {
    napi_get_cb_info(env, info, &count, arguments.data(), nullptr, &records);
    count = std::min(count, arguments.size());
  }

  // The shared record that a single call writes its stat fields to.
  [[nodiscard]] std::span<char> record() const {
    return {static_cast<char*>(records), sizeof(Fields)};
  }

  std::array<napi_value, kRequestArguments + 1> arguments{};
  size_t count = arguments.size();
  void* records = nullptr;
};

// Work on the pool. It holds its callback and any buffers until it has called back.
class Job {
 public:
  explicit Job(napi_env env) : env_(env) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() {
    for (napi_ref held : held_) napi_delete_reference(env_, held);
    for (napi_async_work work : works_) napi_delete_async_work(env_, work);
  }

  // The first value held is the callback.
  void hold(napi_value value) {
    napi_ref reference = nullptr;
    if (napi_create_reference(env_, value, 1, &reference) == napi_ok) held_.push_back(reference);
  }

  // Has `threads` of the pool's threads call `run`, and calls back when the last has returned.
  static void queue(std::unique_ptr<Job> job, size_t threads = 1) {
    napi_env env = job->env_;
    napi_value name = nullptr;
    napi_create_string_latin1(env, "rootguard", NAPI_AUTO_LENGTH, &name);
    const auto execute = [](napi_env, void* data) { static_cast<Job*>(data)->run(); };
    for (napi_async_work work = nullptr; !job->held_.empty() && job->running_ < threads;) {
      if (napi_create_async_work(env, nullptr, name, execute, complete, job.get(), &work) !=
          napi_ok)
        break;
      job->works_.push_back(work);
      if (napi_queue_async_work(env, work) != napi_ok) break;
      job->running_++;
    }
    if (job->running_ > 0) {
      static_cast<void>(job.release());  // NOLINT(bugprone-unused-return-value): complete() owns it
    } else {
      napi_throw_error(env, nullptr, "rootguard: could not queue work on the thread pool");
    }
  }

 private:
  virtual void run() = 0;
  virtual napi_value result(napi_env env) = 0;

  static void complete(napi_env env, napi_status /*status*/, void* data) {
    if (--static_cast<Job*>(data)->running_ > 0) return;
    std::unique_ptr<Job> job(static_cast<Job*>(data));
    napi_value callback = nullptr;
    napi_get_reference_value(env, job->held_.front(), &callback);
    napi_value value = job->result(env);
    job.reset();
    if (value != nullptr) napi_call_function(env, callback, callback, 1, &value, nullptr);
  }

  napi_env env_;
  std::vector<napi_async_work> works_;
  size_t running_ = 0;
  std::vector<napi_ref> held_;
};

class SingleJob final : public Job {
 public:
  SingleJob(napi_env env, Request request, std::span<char> record)
      : Job(env), request_(std::move(request)), text_(request_.has(kText)), record_(record) {}

 private:
  void run() override {
    // Moved out, so that if this is a handle's last user it closes here, off the event loop.
    const Request request = std::move(request_);
    perform(request, outcome_);
  }
  napi_value result(napi_env env) override {
    writeFields(outcome_, record_, 0);
    return writeOutcome(env, outcome_, {.text = text_, .adopt = true});
  }

  Request request_;
  bool text_;
  std::span<char> record_;
  Outcome outcome_;
};

class BatchJob final : public Job {
 public:
  using Job::Job;

  // (requests, inOrder, records)
  bool read(napi_env env, std::span<const napi_value> arguments) {
    uint32_t count = 0;
    napi_get_array_length(env, arguments[0], &count);
    bool inOrder = false;
    napi_get_value_bool(env, arguments[1], &inOrder);
    records_ = bytesOf(env, arguments[2]);
    batch_.requests.resize(count);
    for (uint32_t i = 0; i < count; i++) {
      napi_value request = nullptr;
      uint32_t length = 0;
      napi_get_element(env, arguments[0], i, &request);
      napi_get_array_length(env, request, &length);
      std::array<napi_value, kRequestArguments> parts{};
      length = std::min<uint32_t>(length, parts.size());
      for (uint32_t j = 0; j < length; j++) napi_get_element(env, request, j, &parts[j]);
      if (!readRequest(env, std::span(parts).first(length), batch_.requests[i])) return false;
      text_.push_back(batch_.requests[i].has(kText));
    }
    threads_ = batch_.prepare(inOrder);
    return true;
  }

  [[nodiscard]] size_t threads() const { return threads_; }
  void run() override { batch_.work(); }
  void runHere() { batch_.workOn(threads_); }

  napi_value result(napi_env env) override {
    napi_value results = nullptr;
    napi_create_array_with_length(env, batch_.outcomes.size(), &results);
    for (uint32_t i = 0; i < batch_.outcomes.size(); i++) {
      writeFields(batch_.outcomes[i], records_, i);
      napi_set_element(env, results, i, writeOutcome(env, batch_.outcomes[i], {.text = text_[i]}));
    }
    return results;
  }

 private:
  Batch batch_;
  size_t threads_ = 1;
  std::vector<bool> text_;
  std::span<char> records_;
};

// Runs a request on this thread. Null if `mayWait` is false and it would have to wait.
napi_value runHere(napi_env env, const Call& call, Request& request, bool mayWait) {
  BufferAllocator allocator(env, request);
  Outcome outcome;
  outcome.bytes.allocator = &allocator;
  if (mayWait) {
    perform(request, outcome);
  } else if (!performInline(request, outcome)) {
    return nullptr;
  }
  writeFields(outcome, call.record(), 0);
  return writeOutcome(env, outcome, {.text = request.has(kText), .buffer = allocator.buffer});
}

// run(...request) → result
napi_value run(napi_env env, napi_callback_info info) {
  const Call call(env, info);
  Request request;
  if (!readRequest(env, std::span(call.arguments).first(call.count), request)) return nullptr;
  return runHere(env, call, request, true);
}

// start(callback, ...request) → the result if it could be had without waiting, else undefined
napi_value start(napi_env env, napi_callback_info info) {
  const Call call(env, info);
  Request request;
  const auto arguments = std::span(call.arguments).subspan(1, std::max<size_t>(call.count, 1) - 1);
  if (!readRequest(env, arguments, request)) return nullptr;
  if (napi_value result = runHere(env, call, request, false)) return result;

  const bool lends = !request.buffer.empty();
  auto job = std::make_unique<SingleJob>(env, std::move(request), call.record());
  job->hold(call.arguments[0]);
  if (lends) job->hold(arguments[6]);
  Job::queue(std::move(job));
  return nullptr;
}

// runBatch(requests, inOrder, records) → results
napi_value runBatch(napi_env env, napi_callback_info info) {
  const Call call(env, info);
  BatchJob job(env);
  if (!job.read(env, call.arguments)) return nullptr;
  job.runHere();
  return job.result(env);
}

// startBatch(callback, requests, inOrder, records)
napi_value startBatch(napi_env env, napi_callback_info info) {
  const Call call(env, info);
  auto job = std::make_unique<BatchJob>(env);
  if (!job->read(env, std::span(call.arguments).subspan(1))) return nullptr;
  for (const size_t index : {0, 1, 3}) job->hold(call.arguments[index]);
  const size_t threads = job->threads();
  Job::queue(std::move(job), threads);
  return nullptr;
}

// The table as text, which TypeScript compares with its own to catch a stale binary.
#define ROOTGUARD_NAME(name, ...) #name " "
constexpr const char* kTable = ROOTGUARD_OPERATIONS(ROOTGUARD_NAME) ROOTGUARD_FLAGS(ROOTGUARD_NAME)
    ROOTGUARD_STOPS(ROOTGUARD_NAME);

// Runs once for each thread that loads the addon; nothing is shared between them.
Napi::Object init(Napi::Env env, Napi::Object exports) {
  void* record = nullptr;
  napi_value memory = nullptr;
  if (napi_create_arraybuffer(env, sizeof(Fields), &record, &memory) != napi_ok) return exports;
  // The methods write to the record, so it lives as long as the environment.
  napi_ref held = nullptr;
  napi_create_reference(env, memory, 1, &held);
  const auto release = [](napi_env ending, void* reference, void*) {
    napi_delete_reference(ending, static_cast<napi_ref>(reference));
  };
  napi_set_instance_data(env, held, release, nullptr);
  napi_value table = nullptr;
  napi_create_string_latin1(env, kTable, NAPI_AUTO_LENGTH, &table);

  const auto property = [&](const char* name, napi_callback method, napi_value value) {
    return napi_property_descriptor{name,    nullptr, method,       nullptr,
                                    nullptr, value,   napi_default, record};
  };
  const std::array properties{
      property("run", run, nullptr),           property("start", start, nullptr),
      property("runBatch", runBatch, nullptr), property("startBatch", startBatch, nullptr),
      property("record", nullptr, memory),     property("table", nullptr, table),
  };
  napi_define_properties(env, exports, properties.size(), properties.data());
  defineProcessCalls(env, exports);
  return exports;
}

}  // namespace
}  // namespace rootguard

using rootguard::init;
NODE_API_MODULE(rootguard, init)
