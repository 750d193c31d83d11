#include <flatir/runtime/executable.h>
#include <flatir/runtime/host/arguments.h>
#include <flatir/runtime/host/replay.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <map>

namespace flatir::runtime {
namespace {

void flatten(const Datum& datum, std::vector<ir::Value>& numbers) {
  match(
      static_cast<const Datum::variant&>(datum),
      [&](ir::Value number) { numbers.push_back(number); },
      [&](const Lanes& lanes) { numbers.insert(numbers.end(), lanes.begin(), lanes.end()); },
      [&](const Fields& fields) {
        for (const Datum& field : fields) flatten(field, numbers);
      },
      // The verifier lets a function return only numbers.
      [](const Pointer&) {}, [](const std::shared_ptr<const TensorRef>&) {},
      [](const std::shared_ptr<TensorMap>&) {});
}

std::vector<std::int64_t> argument_sizes(const Frame& frame) {
  std::vector<std::int64_t> sizes;
  for (const ir::Var param : frame.function().params()) {
    const TensorRef* tensor = frame[param].value().tensor_within();
    sizes.push_back(tensor != nullptr ? tensor->data.memory->size : 0);
  }
  return sizes;
}

/// Applies what the call says of its tensors, beyond what their parameters ask.
Result<> restrict_tensors(const Frame& frame, std::span<const Argument> arguments,
                          const CallOptions& options, const LoadedImage* image) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const DLTensor* tensor = match(
        arguments[i], [](ir::Value) -> const DLTensor* { return nullptr; },
        [](const DLTensor& given) { return &given; });
    if (tensor == nullptr) continue;
    const ir::Var param = frame.function().params()[i];
    Memory& memory = *frame[param].value().tensor_within()->data.memory;
    if (std::ranges::count(options.read_only, i) != 0) memory.read_only = param;
    if (image != nullptr && memory.kind == Memory::Kind::Device &&
        tensor->device.device_id != image->device().ordinal) {
      return error(Code::Argument, "`{}` is on cuda:{}, but the module is loaded on cuda:{}",
                   param.name(), tensor->device.device_id, image->device().ordinal)
          .at(param.location());
    }
  }
  return {};
}

}  // namespace

struct Executable::State {
  ir::Module module;
  const ir::Registry* operators;
  std::map<std::string_view, ir::Function> exported;
  /// Null for a module that launches no kernel.
  std::unique_ptr<LoadedImage> image;
  std::unique_ptr<Recordings> recordings = std::make_unique<Recordings>();

  static Result<std::shared_ptr<State>> of(ir::Module module, const ir::Registry& operators) {
    TRY(check(module, operators));
    auto state = std::make_shared<State>(State{std::move(module), &operators});
    for (const ir::Function& function : TRY(state->module.functions())) {
      const auto symbol = function.global_symbol();
      if (symbol && !function.on_device()) state->exported.emplace(*symbol, function);
    }
    return state;
  }
};

Result<Executable> Executable::load(ir::Module module, const ir::Registry& operators) {
  return Executable(TRY(State::of(std::move(module), operators)));
}

Result<Executable> Executable::load(ir::Module module, Device device, const ir::Image& image,
                                    const ir::Registry& operators) {
  const std::shared_ptr<State> state = TRY(State::of(std::move(module), operators));
  state->image = TRY(LoadedImage::load(std::move(device), state->module, image, operators));
  return Executable(state);
}

const ir::Module& Executable::module() const { return state_->module; }

Result<ir::Function> Executable::find(std::string_view symbol) const {
  if (const auto found = state_->exported.find(symbol); found != state_->exported.end()) {
    return found->second;
  }
  const std::string names =
      comma_list(state_->exported, [](const auto& entry) { return in_backticks(entry.first); });
  return error(Code::NotFound, "the module exports no function `{}`", symbol)
      .note("it exports " + (names.empty() ? "nothing" : names));
}

Result<std::vector<ir::Value>> Executable::call(std::string_view symbol,
                                                std::span<const Argument> arguments,
                                                const CallOptions& options) const {
  LoadedImage* image = state_->image.get();
  const Signature signature(symbol, arguments, options.read_only);
  const bool repeatable =
      image != nullptr && signature && !options.after_launch && options.max_host_steps == 0;
  std::optional<Launcher> launcher;
  if (image != nullptr) {
    launcher.emplace(*image, options,
                     repeatable ? signature.starts() : std::span<const std::uint64_t>());
    TRY(launcher->open());
    if (const auto recording = repeatable ? state_->recordings->find(signature) : nullptr) {
      TRY(launcher->replay(recording->launches));
      return recording->returned;
    }
  }

  Machine machine{state_->module, *state_->operators, launcher ? &*launcher : nullptr, options};
  Frame frame(machine, TRY(find(symbol)));
  TRY(bind_arguments(frame,
                     std::vector<std::optional<Argument>>(arguments.begin(), arguments.end())));
  TRY(restrict_tensors(frame, arguments, options, image));
  std::vector<ir::Value> numbers;
  flatten(TRY(frame.run()), numbers);
  if (auto launches = launcher && repeatable ? launcher->take_recording() : std::nullopt)
    state_->recordings->add(signature, {argument_sizes(frame), *std::move(launches), numbers});
  return numbers;
}

Result<std::vector<std::vector<std::int64_t>>> infer_shapes(
    const ir::Function& function, std::span<const std::optional<Argument>> arguments,
    std::span<const std::pair<ir::Var, ir::Value>> symbols) {
  const ir::Module no_callees;
  const CallOptions options;
  Machine machine{no_callees, ir::Registry::builtin(), nullptr, options};
  Frame frame(machine, function);
  for (const auto& [symbol, value] : symbols) frame.set(symbol, value);
  TRY(bind_arguments(frame, arguments));

  std::vector<std::vector<std::int64_t>> shapes;
  for (const ir::Var param : function.params()) {
    std::vector<std::int64_t>& shape = shapes.emplace_back();
    if (!param.is_tensor()) continue;
    for (const ir::Expr extent : param.tensor_type().shape()) {
      const Result<std::int64_t> value = frame.integer(extent);
      if (!value) {
        return error(Code::Argument, "the shape of `{}` is unknown: {}", param.name(),
                     value.error().message)
            .at(param.location());
      }
      shape.push_back(*value);
    }
  }
  return shapes;
}

}  // namespace flatir::runtime
