#include <flatir/golden/python/session.h>

#include <cstdlib>
#include <cstring>

namespace flatir::golden {
namespace {

using runtime::Array;

constexpr std::string_view kServer =
#include <serve.py.inc>
    ;

std::string interpreter() {
  const char* chosen = std::getenv("FLATIR_PYTHON");
  return chosen != nullptr && *chosen != '\0' ? chosen : "python3";
}

/// A type that NumPy has, and that holds each value of this one exactly. There is none for uint128.
ir::DType known_to_numpy(ir::DType dtype) {
  if (dtype.is_float()) return dtype == ir::float16 || dtype == ir::float64 ? dtype : ir::float32;
  if (!dtype.is_packed()) return dtype;
  return dtype.is_signed() ? ir::int8 : ir::uint8;
}

Result<std::string> as_npy(const Array& array) {
  const ir::DType wide = known_to_numpy(array.dtype().element()).with_lanes(array.dtype().lanes);
  if (wide == array.dtype()) return serialize_npy(array.to_npy());
  Array widened = TRY(Array::zeros(wide, array.shape()));
  for (std::int64_t i = 0; i < array.size(); ++i) widened.set(i, array[i]);
  return serialize_npy(widened.to_npy());
}

void send_count(const Subprocess& process, std::uint64_t count) {
  process.send({reinterpret_cast<const char*>(&count), sizeof count});
}

std::optional<std::uint64_t> receive_count(const Subprocess& process) {
  std::uint64_t count = 0;
  const std::optional<std::string> bytes = process.receive(sizeof count);
  if (!bytes) return std::nullopt;
  std::memcpy(&count, bytes->data(), sizeof count);
  return count;
}

Diagnostic with_output(Diagnostic failure, const std::string& printed) {
  if (printed.empty()) return failure;
  return std::move(failure).note("Python printed:\n" +
                                 printed.substr(0, printed.find_last_not_of('\n') + 1));
}

}  // namespace

Result<std::string> PythonSession::exchange(std::span<const std::string> request) {
  if (!process_)
    process_ = TRY(Subprocess::start({interpreter(), "-B", "-c", std::string(kServer)}));
  send_count(*process_, request.size());
  for (const std::string& field : request) {
    send_count(*process_, field.size());
    process_->send(field);
  }
  const std::optional<std::uint64_t> size = receive_count(*process_);
  if (std::optional<std::string> reply = size ? process_->receive(*size) : std::nullopt)
    return *std::move(reply);
  const std::unique_ptr<Subprocess> ended = std::move(process_);
  const int status = ended->wait();
  return with_output(error(Code::Case, "{} ended with status {} before it gave the reference",
                           interpreter(), status),
                     ended->take_output())
      .help("FLATIR_PYTHON names the interpreter, which needs NumPy");
}

Result<Array> PythonSession::call(const PythonFunction& function, const std::string& output,
                                  const Run& run, engine::Arguments& initial) {
  std::vector<std::string> request{output, function.library, function.path, function.name};
  for (const auto& [name, text] : run.setup.definitions)
    request.insert(request.end(), {name, "literal", text});
  for (const auto& [name, value] : initial.numbers()) {
    // As a float64, so that Python gets the very number that the kernel does.
    const bool is_float = value.type.is_float();
    request.insert(request.end(), {name, is_float ? "float" : "literal",
                                   to_string(is_float ? cast(value, ir::float64) : value)});
  }
  for (const auto& [name, input] : run.inputs) {
    const Result<Array*> tensor = initial.tensor(name);
    if (!tensor) continue;
    request.insert(request.end(), {name, to_string((*tensor)->dtype().element())});
    request.push_back(TRY(as_npy(**tensor)));
  }

  const std::string reply = TRY(exchange(request));
  const std::string printed = process_->take_output();
  if (reply.empty()) {
    return with_output(
        error(Code::Case, "the reference `{}` of {} failed", function.name, function.path),
        printed);
  }
  // The reference keeps its own type, so that it is rounded only once. A uint128 has to be bytes.
  const ir::DType dtype = TRY(initial.tensor(output))->dtype();
  return Array::from_npy(TRY(parse_npy(Bytes::copy_of(reply))),
                         known_to_numpy(dtype.element()).with_lanes(dtype.lanes));
}

}  // namespace flatir::golden
