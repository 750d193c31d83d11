// `flatir layout`: finds a tensor by its name, and draws a part of it.

#include <flatir/cli/console.h>
#include <flatir/cli/layout/placement.h>
#include <flatir/cli/layout/window.h>
#include <flatir/ir/builtins.h>
#include <flatir/ir/script.h>
#include <flatir/support/strings.h>

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

namespace flatir::cli {
namespace {

/// A picture has at most this many cells.
constexpr std::int64_t kMaxCells = 1 << 16;
/// Without a subscript, it has at most this many rows and columns.
constexpr std::int64_t kUsualExtent = 64;

/// Parameters first, and then in the order of the script.
std::vector<DeclaredTensor> tensors_of(const ir::Function& function) {
  std::vector<DeclaredTensor> tensors;
  for (const ir::Var parameter : function.def().params()) {
    if (parameter.is_tensor()) tensors.push_back({parameter, parameter.location(), parameter});
  }
  ir::walk<ir::Bind>(function.def(), [&](ir::Bind bind) {
    if (!bind.var().is_tensor()) return;
    DeclaredTensor tensor{bind.var(), bind.location(), bind.var()};
    const auto view = as_call(bind.value(), ir::op::kDeclTensor);
    const auto data = view ? as_call(view->args()[0], ir::op::kTensorData) : std::nullopt;
    const auto viewed = std::ranges::find_if(tensors, [&](const DeclaredTensor& earlier) {
      return data && earlier.var.id() == data->args()[0].id();
    });
    const std::optional<std::int64_t> offset = view ? view->args()[1].as_int() : std::nullopt;
    if (viewed != tensors.end() && offset && ir::fits(*offset, ir::int32)) {
      tensor.base = viewed->base;
      tensor.bits_after_base =
          viewed->bits_after_base + (*offset * bind.var().tensor_type().dtype().total_bits());
    }
    tensors.push_back(tensor);
  });
  return tensors;
}

/// "float16[128, 64] in shared memory".
std::string summary_of(ir::TensorType type) {
  const std::string_view memory = is_shared(type.scope())                  ? "shared memory"
                                  : type.scope() == ir::MemoryScope::Local ? "registers"
                                  : type.scope() == ir::MemoryScope::Tmem  ? "tensor memory"
                                                                           : "global memory";
  const auto spell = [](ir::Expr extent) { return ir::print_script(extent); };
  return fmt::format("{}[{}] in {}", to_string(type.dtype()), comma_list(type.shape(), spell),
                     memory);
}

/// The tensors of that name, leaving out each that would be drawn as an earlier one is. An inline
/// function declares its tensors anew at each call.
Result<std::vector<DeclaredTensor>> tensors_named(std::string_view name,
                                                  std::span<const ir::Function> functions) {
  std::vector<DeclaredTensor> found;
  std::set<std::string_view> names;
  std::set<std::pair<std::string, std::int64_t>> seen;
  for (const ir::Function& function : functions) {
    for (const DeclaredTensor& tensor : tensors_of(function)) {
      // A mutable scalar is a tensor too, but nobody is looking for one here.
      if (tensor.var.tensor_type().static_shape() != std::vector<std::int64_t>{1})
        names.insert(tensor.var.name());
      constexpr std::int64_t kBitsInAllBanks = 1024;
      if (tensor.var.name() == name && seen.emplace(ir::print_script(tensor.var.type()),
                                                    tensor.bits_after_base % kBitsInAllBanks)
                                           .second) {
        found.push_back(tensor);
      }
    }
  }
  if (!found.empty()) return found;
  return error(Code::NotFound, "no tensor is named `{}`", name)
      .note(names.empty() ? "the module has none" : "the tensors are " + comma_list(names))
      .help("a tensor that an inline function returns has the name that it got in there");
}

Result<DeclaredTensor> choose(const Console& console, std::span<const DeclaredTensor> tensors,
                              std::size_t which) {
  if (which > tensors.size()) {
    return error(Code::Usage, "--which is at most {} for `{}`", tensors.size(),
                 tensors[0].var.name());
  }
  if (which != 0) return tensors[which - 1];
  if (tensors.size() > 1) {
    std::string list = fmt::format(
        "{} different tensors are named `{}`. This is the first, and --which N picks another:",
        tensors.size(), tensors[0].var.name());
    for (std::size_t number = 1; const DeclaredTensor& tensor : tensors) {
      const auto& [file, span] = tensor.location;
      list += fmt::format("\n{:>3}  {}{}", number++, summary_of(tensor.var.tensor_type()),
                          span ? fmt::format(", at {}:{}", file, span.line) : "");
    }
    console.say(list);
  }
  return tensors[0];
}

/// The ranges of the rows and of the columns, which are null if the window has too few.
std::pair<IndexRange*, IndexRange*> drawn_axes(Window& window) {
  std::pair<IndexRange*, IndexRange*> axes;
  for (IndexRange& range : window) {
    if (!range.is_index) axes = {axes.second, &range};
  }
  return axes;
}

std::vector<std::string> labels_of(const IndexRange* range) {
  if (range == nullptr) return {""};
  std::vector<std::string> labels;
  for (std::int64_t i = 0; i < range->count; ++i) labels.push_back(std::to_string((*range)[i]));
  return labels;
}

Result<Picture> draw(const Placement& placement, Window window) {
  std::int64_t cells = 1;
  for (const IndexRange& range : window) cells *= range.count;
  if (cells > kMaxCells) {
    return error(Code::Limit, "a picture has at most {} cells, and this would have {}", kMaxCells,
                 cells)
        .help("take a smaller slice, or one with a step");
  }
  const auto [rows, columns] = drawn_axes(window);
  Picture picture{.rows = labels_of(rows), .columns = labels_of(columns)};
  const std::vector<ir::Layout::Iter> axes = ir::Layout::row_major(placement.shape()).shard;
  for (std::int64_t cell = 0; cell < cells; ++cell) {
    std::int64_t position = 0;
    std::int64_t rest = cell;
    for (std::size_t i = window.size(); i-- > 0; rest /= window[i].count)
      position += window[i][rest % window[i].count] * axes[i].stride;
    picture.cells.push_back(placement.cell(position));
  }
  return picture;
}

/// In characters. A pipe gets the width of a page of the manual.
std::size_t output_width() {
  winsize size{};
  return ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0 ? size.ws_col : 120;
}

/// Cuts a window to its top left corner, and for text halves that until its lines fit.
Result<> cut_to_fit(const Placement& placement, Window& window, bool is_text) {
  for (IndexRange& range : window) range.count = std::min(range.count, kUsualExtent);
  IndexRange* const columns = drawn_axes(window).second;
  while (is_text && columns != nullptr && columns->count > 1 &&
         text_width(TRY(draw(placement, window))) > output_width()) {
    columns->count = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(columns->count - 1));
  }
  return {};
}

}  // namespace

Answer layout(Console& console, const LayoutOptions& options) {
  const std::string name = options.tensor.substr(0, options.tensor.find('['));
  const std::string subscript = options.tensor.substr(name.size());
  const ir::Module module = TRY(console.load(options.source));
  const std::vector<ir::Function> functions = TRY(module.functions());
  const DeclaredTensor tensor =
      TRY(choose(console, TRY(tensors_named(name, functions)), options.which));
  const Placement placement = TRY(Placement::of(tensor, options.offsets));

  const bool is_text = !options.output.ends_with(".svg");
  Window window = TRY(parse_window(subscript, placement.shape()));
  if (subscript.empty()) TRY(cut_to_fit(placement, window, is_text));
  Picture picture = TRY(draw(placement, window));
  picture.caption = placement.legend();
  picture.caption.insert(picture.caption.begin(),
                         fmt::format("{}: {}", name, summary_of(tensor.var.tensor_type())));
  if (!std::ranges::equal(window, placement.shape(), {}, &IndexRange::count)) {
    picture.caption.push_back(
        fmt::format("This is {}{}.", name, subscript.empty() ? subscript_of(window) : subscript));
    if (subscript.empty() && is_text)
      picture.caption.back() += " Name a slice to see another part.";
  }
  TRY(write_file(options.output, is_text ? to_text(picture, options.output == "-" && wants_colour())
                                         : to_svg(picture)));
  return true;
}

}  // namespace flatir::cli
