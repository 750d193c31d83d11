#include <flatir/sim/libraries/cuda/recorder.h>
#include <flatir/sim/machine/tensor_map.h>
#include <flatir/support/npy.h>

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace flatir::sim::exec {
namespace {

std::string digest_of(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

std::string ptx_path(const LoadedModule& module) {
  return fmt::format("_data/{}.ptx", digest_of(*module.syntax.text));
}

/// As a case lists them: the outermost first.
template <class T>
std::string outermost_first(const std::array<T, TensorMap::kMaxRank>& numbers, u32 first,
                            u32 rank) {
  const std::vector<u64> reversed(numbers.rend() - rank, numbers.rend() - first);
  return fmt::to_string(fmt::join(reversed, "x"));
}

std::string map_fields(const TensorMap& map, u64 offset) {
  std::string text =
      fmt::format("type={},shape={},box={}", map.element().name,
                  outermost_first(map.extents, 0, map.rank), outermost_first(map.box, 0, map.rank));
  if (map.rank > 1) text += ",strides=" + outermost_first(map.strides, 1, map.rank);
  if (std::ranges::max(map.steps) > 1) text += ",steps=" + outermost_first(map.steps, 0, map.rank);
  if (map.swizzle != 0)
    text += fmt::format(",swizzle={},atom={}", map.pattern().span, map.pattern().atom);
  if (offset != 0) text += fmt::format(",offset={}", offset);
  return map.fills_with_nan != 0 ? text + ",fill=nan" : text;
}

/// Floats are spelt as floats where that loses nothing.
std::string literal(std::span<const std::byte> bytes, std::string_view type) {
  u64 bits = 0;
  std::memcpy(&bits, bytes.data(), bytes.size());
  const double number =
      type == "f32" ? std::bit_cast<float>(static_cast<u32>(bits)) : std::bit_cast<double>(bits);
  if ((type == "f32" || type == "f64") && std::isnormal(number))
    return fmt::format("{}:{:#}", type, number);
  return fmt::format("u{}:{}", 8 * bytes.size(), bits);
}

char npy_kind(std::string_view dtype) {
  return dtype.starts_with("bfloat") || dtype.starts_with("float8") ? 'V' : dtype[0];
}

}  // namespace

std::string Recorder::Tensor::contents() const {
  std::string copy(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  for (const auto [start, end] : pointer_bytes) copy.replace(start, end - start, end - start, '\0');
  return copy;
}

Recorder::Recorder(const AcceptedLaunch& accepted, u64 max_bytes) : accepted_(accepted) {
  const std::vector<ParameterName>& names = accepted.function.parameter_names;
  const Launch& launch = accepted.launch;
  std::string arguments;
  for (std::size_t index = 0; index < launch.kernel.parameters.size(); ++index) {
    const bool is_named = index < names.size();
    const ParameterName name =
        is_named ? names[index] : ParameterName{fmt::format("arg{}", index + 1)};
    arguments +=
        fmt::format("  \"{}\",{}\n", argument(index, name), is_named ? "  # " + name.name : "");
  }
  std::string variables;
  for (const auto& [symbol, address] : accepted.function.module->globals) {
    const Allocation& allocation = *launch.memory.near(address);
    // Names with a dollar are the compiler's own constants, such as the formats of `printf`.
    if (allocation.bytes == 0 || symbol.starts_with('$')) continue;
    variables += fmt::format("variables.\"{}\" = \"{}\"\n", symbol,
                             tensors_[tensor_for(allocation, {source_name(symbol)})].name);
  }
  // The list grows as pointers lead to more.
  for (std::size_t at = 0; at < tensors_.size(); ++at) find_pointers(at);

  heading_ =
      fmt::format("source = \"{}\"\nfunction = \"{}\"\narch = \"{}\"\n{}\n{}",
                  ptx_path(*accepted.function.module), launch.kernel.name, launch.chip.arch,
                  launch.options.check ? "check = true\n" : "", launch_table(arguments, variables));
  recording_.kernel = source_name(launch.kernel.name);
  save_inputs(max_bytes);
}

std::string Recorder::path(bool has_failed) const {
  // The harness passes over a name that starts with an underscore.
  const std::string_view kernel = recording_.kernel;
  const std::size_t start = std::min(kernel.find_first_not_of('_'), kernel.size());
  return fmt::format("{}-{}{}.toml", kernel.substr(start, 80), digest_of(heading_).substr(0, 8),
                     has_failed ? "-failed" : "");
}

std::size_t Recorder::tensor_for(const Allocation& allocation, ParameterName suggestion) {
  const auto known = std::ranges::find(tensors_, &allocation, &Tensor::allocation);
  if (known != tensors_.end()) return known - tensors_.begin();
  std::ranges::replace_if(
      suggestion.name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  if (std::ranges::count(tensors_, suggestion.name, &Tensor::name) != 0)
    suggestion.name += fmt::format("_{}", tensors_.size());
  if (suggestion.dtype.empty() || allocation.bytes % suggestion.element_bytes() != 0)
    suggestion.dtype = "uint8";
  tensors_.push_back({suggestion.name,
                      suggestion.dtype,
                      suggestion.element_bytes(),
                      {allocation.data, allocation.bytes},
                      &allocation});
  return tensors_.size() - 1;
}

std::pair<std::string, u64> Recorder::reference_to(std::span<const std::byte> bytes,
                                                   const FoundPointer& pointer,
                                                   const ParameterName& suggestion) {
  const std::string name = tensors_[tensor_for(*pointer.allocation, suggestion)].name;
  const u64 offset = pointer.address - pointer.allocation->address;
  // A tensor map starts with its tensor's address.
  if (bytes.size() >= TensorMap::kBytes) {
    if (const TensorMap map = TensorMap::read(bytes.data()); map.is_intact())
      return {fmt::format("map:{},{}", name, map_fields(map, offset)), TensorMap::kBytes};
  }
  return {offset == 0 ? name : fmt::format("{} + {}", name, offset), sizeof pointer.address};
}

std::string Recorder::argument(std::size_t index, const ParameterName& name) {
  const Launch& launch = accepted_.launch;
  const std::span<const std::byte> bytes = argument_of(launch, index);
  const std::vector<FoundPointer> pointers = pointers_among(bytes, launch.memory);
  if (!pointers.empty() && pointers[0].offset == 0) {
    const auto [text, size] = reference_to(bytes, pointers[0], name);
    if (size == bytes.size()) return text;
  }
  if (bytes.size() <= sizeof(u64) && std::has_single_bit(bytes.size())) {
    const ptx::Function& entry = accepted_.function.module->syntax.functions.at(launch.kernel.name);
    return literal(bytes, entry.parameters[index].type);
  }
  tensors_.push_back({fmt::format("struct{}", index + 1), "uint8", 1, bytes});
  return "value:" + tensors_.back().name;
}

void Recorder::find_pointers(std::size_t tensor) {
  const std::span<const std::byte> bytes = tensors_[tensor].bytes;
  u64 end = 0;
  for (const FoundPointer& pointer : pointers_among(bytes, accepted_.launch.memory)) {
    if (pointer.offset < end) continue;
    const auto [text, size] = reference_to(bytes.subspan(pointer.offset), pointer, {"buffer"});
    end = pointer.offset + size;
    Tensor& holder = tensors_[tensor];
    holder.pointers += fmt::format("pointers.{}.{} = \"{}\"\n", holder.name, pointer.offset, text);
    holder.pointer_bytes.push_back({pointer.offset, end});
  }
}

std::string Recorder::launch_table(std::string_view arguments, std::string_view variables) const {
  const Launch& launch = accepted_.launch;
  const auto extents = [](std::string_view key, Dim3 size) {
    return fmt::format("{} = [{}, {}, {}]\n", key, size.x, size.y, size.z);
  };
  std::string text = "[launch]\nparameters = [\n";
  for (const Tensor& tensor : tensors_) {
    text += fmt::format("  \"{}: {}[{}]\",\n", tensor.name, tensor.dtype,
                        tensor.bytes.size() / tensor.element_bytes);
  }
  text += fmt::format("]\narguments = [\n{}]\n", arguments);
  text += extents("grid", launch.kernel.blocks_are_clusters ? launch.clusters() : launch.grid);
  text += extents("block", launch.block);
  if (launch.explicit_cluster) text += extents("cluster", launch.cluster);
  if (launch.dynamic_shared_bytes != 0)
    text += fmt::format("shared = {}\n", launch.dynamic_shared_bytes);
  if (accepted_.is_cooperative) text += "cooperative = true\n";
  for (const Tensor& tensor : tensors_) text += tensor.pointers;
  return text.append(variables);
}

void Recorder::save_inputs(u64 max_bytes) {
  u64 total = 0;
  for (const Tensor& tensor : tensors_) total += tensor.bytes.size();
  has_inputs_ = total <= max_bytes;
  for (Tensor& tensor : tensors_) tensor.before = has_inputs_ ? tensor.contents() : "";
}

std::string Recorder::store(const Tensor& tensor, const std::string& contents) {
  std::string file = serialize_npy({npy_kind(tensor.dtype),
                                    tensor.element_bytes,
                                    {static_cast<s64>(contents.size() / tensor.element_bytes)},
                                    {nullptr, contents}});
  std::string path = fmt::format("_data/{}.npy", digest_of(file));
  recording_.data.push_back({path, std::move(file)});
  return path;
}

std::optional<Recording> Recorder::finish(bool has_failed) {
  recording_.case_file.path = path(has_failed);
  recording_.has_failed = has_failed;
  if (!has_inputs_) return std::move(recording_);

  std::string inputs;
  std::string outputs;
  bool checks_something = false;
  for (const Tensor& tensor : tensors_) {
    inputs += fmt::format("inputs.{} = \"{}\"\n", tensor.name, store(tensor, tensor.before));
    const std::string after = tensor.contents();
    // A kernel that failed may have written nothing, but its case should show the failure.
    if (after == tensor.before && !has_failed) continue;
    // The addresses that a kernel writes differ from run to run.
    if (!pointers_among(std::as_bytes(std::span(after)), accepted_.launch.memory).empty()) {
      outputs += fmt::format("outputs.{} = {{ ignore = true }}\n", tensor.name);
      continue;
    }
    outputs += fmt::format("outputs.{} = {{ recorded = \"{}\", ulps = 0 }}\n", tensor.name,
                           store(tensor, after));
    checks_something = true;
  }
  if (!checks_something) return std::nullopt;

  const LoadedModule& module = *accepted_.function.module;
  recording_.data.push_back({ptx_path(module), *module.syntax.text});
  recording_.case_file.bytes = fmt::format(
      "# Recorded by `flatir exec`. The outputs are what the simulator computed then, and nothing\n"
      "# else says that they are right.\n{}\n[[run]]\n{}{}",
      heading_, inputs, outputs);
  return std::move(recording_);
}

}  // namespace flatir::sim::exec
