#include <flatir/ir/script.h>
#include <flatir/script/evaluate/main_script.h>
#include <flatir/script/imports/dependencies.h>

#include <pthread.h>

#include <functional>
#include <new>

namespace flatir::ir {
namespace {

/// Enough for the deepest nesting allowed, also under sanitizers. Only touched pages cost memory.
constexpr std::size_t kStackBytes = std::size_t{256} << 20;

/// Runs `work` on a stack of known size, so that the stated limits hold on any caller's thread.
template <class T>
Result<T> on_large_stack(const std::function<Result<T>()>& work) {
  struct Job {
    const std::function<Result<T>()>& work;
    Result<T> result;
  } job{work, error(Code::Io, "cannot start a thread to read the script")};
  const auto run = [](void* erased) -> void* {
    Job& job = *static_cast<Job*>(erased);
    try {
      job.result = job.work();
    } catch (const std::bad_alloc&) {
      job.result = error(Code::Limit, "there is not enough memory to read the script");
    }
    return nullptr;
  };

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread;
  if (pthread_create(&thread, &attributes, run, &job) == 0) pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return std::move(job.result);
}

}  // namespace

Result<Module> parse_script(std::string_view source, const ScriptOptions& options) {
  return on_large_stack<Module>([&] { return script::evaluate_main_script(source, options); });
}

Result<std::set<std::string>> imported_scripts(const ScriptOptions& options) {
  return on_large_stack<std::set<std::string>>([&] { return script::dependencies_of(options); });
}

}  // namespace flatir::ir
