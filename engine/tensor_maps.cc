#include <flatir/engine/tensor_maps.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <charconv>

namespace flatir::engine {
namespace {

/// Numbers joined by `x`.
Result<std::vector<std::int64_t>> extents_in(std::string_view text, std::string_view key) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view part : split(text, 'x')) {
    std::int64_t& number = numbers.emplace_back(-1);
    if (std::from_chars(part.begin(), part.end(), number).ptr != part.end() || number < 0)
      return error(Code::Usage, "{} takes whole numbers, not `{}`", key, part);
  }
  return numbers;
}

Result<> set_option(runtime::TensorMapOptions& map, std::string_view key, std::string_view value) {
  std::vector<std::int64_t>* list = key == "box"       ? &map.box
                                    : key == "shape"   ? &map.shape
                                    : key == "strides" ? &map.strides
                                    : key == "steps"   ? &map.steps
                                                       : nullptr;
  int* bytes = key == "swizzle" ? &map.swizzle : key == "atom" ? &map.swizzle_atom : nullptr;
  if (list != nullptr) {
    *list = TRY(extents_in(value, key));
  } else if ((bytes != nullptr || key == "offset") && value.find('x') == std::string_view::npos) {
    const std::int64_t number = TRY(extents_in(value, key)).front();
    if (bytes != nullptr) *bytes = static_cast<int>(std::min<std::int64_t>(number, INT32_MAX));
    if (bytes == nullptr) map.offset = number;
  } else if (key == "fill" && (value == "zero" || value == "nan")) {
    map.fills_with_nan = value == "nan";
  } else if (key == "type") {
    map.type = value;
  } else {
    return error(Code::Usage, "a tensor map has no `{}={}`", key, value)
        .help("it takes box, swizzle, atom, type, shape, strides, offset, steps and fill=nan");
  }
  return {};
}

}  // namespace

Result<runtime::TensorMapOptions> parse_map_options(std::string_view text) {
  runtime::TensorMapOptions options;
  std::vector<std::string_view> keys;
  for (const std::string_view setting : split(text, ',')) {
    const std::string_view key = setting.substr(0, setting.find('='));
    if (std::ranges::count(keys, key) != 0)
      return error(Code::Usage, "a tensor map is given `{}` twice", key);
    keys.push_back(key);
    if (!text.empty())
      TRY(set_option(options, key, setting.substr(std::min(key.size() + 1, setting.size()))));
  }
  if (options.box.empty())
    return error(Code::Usage, "a tensor map needs a box, such as box=128x64");
  return options;
}

Result<MappedFile> parse_tensor_map(std::string_view text) {
  const std::string_view path = text.substr(0, text.find(','));
  runtime::TensorMapOptions options =
      TRY(parse_map_options(text.substr(std::min(path.size() + 1, text.size()))));
  return MappedFile{{std::string(path)}, std::move(options)};
}

std::size_t owner_of(const File& file, const ir::Function& function, const Inputs& inputs) {
  std::size_t first_map = function.params().size();
  for (std::size_t i = 0; i < function.params().size(); ++i) {
    const Input& input = inputs.find(function.params()[i].name())->second;
    if (const auto* own = std::get_if<File>(&input); own != nullptr && own->path == file.path)
      return i;
    if (const auto* map = std::get_if<MappedFile>(&input);
        map != nullptr && map->file.path == file.path)
      first_map = std::min(first_map, i);
  }
  return first_map;
}

Result<runtime::Array> read_mapped(const File& file) {
  const NpyArray array = TRY(read_npy(file.path));
  const ir::DType raw = array.item_size == 2 ? ir::bfloat16 : ir::uint8;
  return runtime::Array::from_npy(array, array.kind == 'V' ? raw : ir::DType());
}

}  // namespace flatir::engine
