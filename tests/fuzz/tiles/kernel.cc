#include <flatir/tests/fuzz/tiles/kernel.h>

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace flatir::fuzz::tiles {

using namespace ir;

namespace {

struct ScopeSpelling {
  std::string_view prefix;
  /// The name that numbers the scope's groups in the script, and that the report gives the scope.
  std::string_view group;
  int threads;
};

constexpr std::array<ScopeSpelling, 4> kScopes{{{"Tx.", "thread", 1},
                                                {"Tx.warp.", "warp", 32},
                                                {"Tx.wg.", "warpgroup", 128},
                                                {"Tx.cta.", "block", 0}}};

const ScopeSpelling& spelling(Scope scope) { return kScopes[static_cast<std::size_t>(scope)]; }

std::string text_of(const Index& index, int plus = 0) {
  const int literal = index.literal + plus;
  if (index.terms.empty()) return std::to_string(literal);
  if (literal == 0) return index.terms;
  return fmt::format("{} {} {}", index.terms, literal < 0 ? '-' : '+', std::abs(literal));
}

std::string text_of(const Range& range, std::optional<int> edge) {
  const std::string start = text_of(range.start);
  if (range.dropped) return start;
  const std::string end = range.extent_parameter.empty()
                              ? text_of(range.start, range.extent)
                              : fmt::format("{} + {}", start, range.extent_parameter);
  if (!range.step.empty()) return fmt::format("{}:{}:{}", start, end, range.step);
  return edge && start == "0" && end == std::to_string(*edge) ? ":" : start + ":" + end;
}

}  // namespace

std::string Team::member() const {
  return scope == Scope::Block ? "thread" : fmt::format("thread % {}", size);
}

std::vector<Slice*> Operation::slices() {
  std::vector<Slice*> all{&destination};
  for (Operand& source : sources) {
    if (auto* slice = std::get_if<Slice>(&source)) all.push_back(slice);
  }
  return all;
}

std::string tuple_text(const std::vector<std::string>& items) {
  return fmt::format("({}{})", fmt::join(items, ", "), items.size() == 1 ? "," : "");
}

std::string tuple_text(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::string text_of(const Slice& slice) {
  std::vector<std::string> ranges;
  for (std::size_t axis = 0; axis < slice.ranges.size(); ++axis)
    ranges.push_back(text_of(slice.ranges[axis], slice.tensor->symbolic
                                                     ? std::nullopt
                                                     : std::optional(slice.tensor->shape[axis])));
  if (std::ranges::count(ranges, ":") == std::ssize(ranges)) return slice.tensor->name;
  return fmt::format("{}[{}]", slice.tensor->name, fmt::join(ranges, ", "));
}

Slice whole(const Tensor& tensor) {
  Slice slice{&tensor};
  for (const int extent : tensor.shape) slice.ranges.push_back({.extent = extent});
  return slice;
}

Kernel::Kernel(Choices& choices)
    : choices(choices),
      arch(choices.pick({Arch::Sm80, Arch::Sm90a, Arch::Sm90a, Arch::Sm100a, Arch::Sm100a})),
      threads(choices.pick({32, 128, 128, 128, 128, 128, 256, 256, 64, 96, 192, 40})),
      blocks(choices.pick({1, 1, 2, 2, 3, 4})),
      data_(choices.below(1 << 16)) {
  if (arch != Arch::Sm80 && blocks % 2 == 0) cluster = choices.pick({1, 2, 2, 2, blocks});
  pairs = arch == Arch::Sm100a && cluster == 2 && !choices.one_in(4);
  program_.arch = arch;
  program_.check = choices.one_in(2);
  program_.simulator_seed = choices.below(4);
  if (blocks > 1) note("with several blocks");
  begin_body();
}

void Kernel::begin_body() {
  const int style = choices.below(4);
  if (style == 1 && cluster == 1) {
    line(fmt::format("T.device_entry(launch=T.cuda.LaunchConfig(grid={}, block={}))", blocks,
                     threads));
    line(R"(block, thread = T.cuda.block_idx("x"), T.cuda.thread_idx("x"))");
  } else {
    line("T.device_entry()");
    line(fmt::format("block = T.cta_id([{}])", blocks));
    if (cluster > 1) line(fmt::format("rank = T.cta_id_in_cluster([{}])", cluster));
    if (style == 3) {
      line(fmt::format("across, down = T.thread_id([8, {}])", threads / 8));
      line("thread = down * 8 + across");
    } else {
      line(fmt::format("thread = T.thread_id([{}])", threads));
    }
  }
  line("warp, warpgroup = thread // 32, thread // 128");
  line("pool = T.SMEMPool()");
}

Scope Kernel::any_scope(Scope least) {
  std::vector<Scope> scopes{Scope::Block};
  for (const Scope scope : {Scope::Thread, Scope::Warp, Scope::Warpgroup}) {
    if (scope >= least && threads % spelling(scope).threads == 0) scopes.push_back(scope);
  }
  return choices.pick(scopes);
}

Team Kernel::team(Scope scope, int most_groups, bool may_loop) {
  Team team{.scope = scope, .size = scope == Scope::Block ? threads : spelling(scope).threads};
  // All threads take this branch, which the compiler cannot know.
  if (choices.one_in(8)) team.headers.push_back(fmt::format("if {} > 0:", scalar(1)));

  const std::string_view group = spelling(scope).group;
  const int groups = threads / team.size;
  team.parts = 1 + choices.below(std::min(groups, most_groups));
  const int first = choices.below(groups - team.parts + 1);
  if (team.parts > 1)
    team.part = first == 0 ? std::string(group) : fmt::format("({} - {})", group, first);
  if (team.parts * team.size < threads) {
    team.headers.push_back(
        team.parts == 1 ? fmt::format("if {} == {}:", group, first)
                        : fmt::format("if {} <= {} < {}:", first, group, first + team.parts));
  }

  if (may_loop && team.parts <= 2 && choices.one_in(4)) {
    const int kind = choices.below(3);
    team.headers.push_back(kind == 0   ? "for turn in range(2):"
                           : kind == 1 ? "for turn in T.unroll(2):"
                                       : fmt::format("for turn in range(0, 2, {}):", scalar(1)));
    team.part = team.parts == 1 ? "turn" : fmt::format("({} * 2 + turn)", team.part);
    team.parts *= 2;
    note("with a loop");
  }
  return team;
}

std::vector<Actor> Kernel::actors(const Team& team) const {
  std::vector<Actor> all;
  for (int block = 0; block < blocks; ++block) {
    for (int part = 0; part < team.parts; ++part) all.push_back({block, part});
  }
  return all;
}

std::string Kernel::name(std::string_view stem) { return fmt::format("{}{}", stem, names_++); }

std::string Kernel::scalar(int value) {
  program_.scalars.push_back(value);
  return fmt::format("p{}", program_.scalars.size() - 1);
}

std::string Kernel::shape_symbol(int multiple) {
  const std::string& symbol = symbols_.emplace_back(name("n"));
  if (multiple > 1) host_line(fmt::format(R"(assert {0} % {1} == 0, "{0}")", symbol, multiple));
  return symbol;
}

Memory& Kernel::memory(Space space, DType dtype, int size, int parts, bool whole_numbers) {
  constexpr std::array kSpecial{-0.0, HUGE_VAL, -HUGE_VAL, double{NAN}, 1e-7, 65504.0, 3e38, 0.1};
  Memory& made = memories_.emplace_back(space, size, parts);
  const int reach = whole_numbers ? 8 : choices.pick({11, 100, 4});
  const bool fractions = !whole_numbers && dtype.is_float() && choices.one_in(2);
  const bool extremes = !whole_numbers && choices.one_in(5);
  made.cells.resize(std::size_t{1} * size * (space == Space::Global ? 1 : blocks * parts));
  for (Cell& cell : made.cells) {
    const int number = static_cast<int>(data_() % (2 * reach + 1)) - reach;
    Value value = Value::from_double(
        dtype, (dtype.is_unsigned() ? number + reach : number) / (fractions ? 8.0 : 1.0));
    if (dtype.is_bool()) value = Value::from_bool(number > 0);
    if (extremes && !dtype.is_bool() && data_() % 8 == 0) {
      value = dtype.is_float() ? Value::from_double(dtype, kSpecial[data_() % kSpecial.size()])
                               : Value::from_bits(dtype, data_());
    }
    cell = {value, value};
  }
  note("dtype " + to_string(dtype));
  return made;
}

const Tensor& Kernel::declare(Tensor tensor, std::vector<std::string> extents) {
  const Space space = tensor.memory->space;
  tensor.symbolic = !extents.empty();
  tensor.viewable = tensor.layout.empty() && !tensor.symbolic;
  const std::string type = fmt::format(
      R"({}, "{}"{}{})", extents.empty() ? tuple_text(tensor.shape) : tuple_text(extents),
      to_string(tensor.dtype), tensor.layout.empty() ? "" : ", ", tensor.layout);
  if (space == Space::Global) {
    tensor.name = name("g");
    parameters_.push_back(fmt::format("{}: T.Tensor({})", tensor.name, type));
    program_.tensors.push_back({tensor.name, tensor.dtype, tensor.shape, tensor.memory->cells});
    arguments_.push_back(tensor.memory);
  } else if (space == Space::Local) {
    tensor.name = name("r");
    line(fmt::format("{} = T.alloc_local({})", tensor.name, type));
  } else {
    tensor.name = name("s");
    const bool swizzled = tensor.layout.starts_with("swizzle");
    const bool pooled = swizzled || (!tensor.viewable && choices.one_in(2));
    line(fmt::format("{} = {}({}{})", tensor.name, pooled ? "pool.alloc" : "T.alloc_shared", type,
                     swizzled ? "" : ", align=128"));
    // Generous, to leave room for a layout's padding and for alignment.
    shared_bytes_ += (size_of(tensor.shape) * tensor.dtype.bytes() * 5 / 4) + 1024;
  }
  return keep(std::move(tensor));
}

int Kernel::line(const std::string& text, const std::vector<std::string>& headers) {
  // A statement joins the branches that the one before it left open.
  const std::size_t open = std::ranges::mismatch(headers, open_headers_).in1 - headers.begin();
  for (std::size_t depth = open; depth < headers.size(); ++depth)
    body_.push_back(std::string(4 * depth, ' ') + headers[depth]);
  body_.push_back(std::string(4 * headers.size(), ' ') + text);
  open_headers_ = headers;
  return static_cast<int>(body_.size()) - 1;
}

int Kernel::emit(const Operation& operation) {
  std::vector<std::string> arguments{text_of(operation.destination)};
  for (const Operand& source : operation.sources) {
    const auto* slice = std::get_if<Slice>(&source);
    arguments.push_back(slice != nullptr ? text_of(*slice) : std::get<Number>(source).text);
  }
  arguments.insert(arguments.end(), operation.options.begin(), operation.options.end());
  if (operation.accumulate) arguments.emplace_back("accum=True");
  if (operation.compute)
    arguments.push_back(fmt::format(R"(compute="{}")", to_string(*operation.compute)));
  if (operation.clip) arguments.emplace_back("clip=True");
  if (operation.padding != 0) arguments.push_back(fmt::format("padding={}", operation.padding));

  const ScopeSpelling& scope = spelling(operation.team.scope);
  const int place =
      line(fmt::format("{}{}({})", scope.prefix, operation.name, fmt::join(arguments, ", ")),
           operation.team.headers);
  note("operation " + operation.name);
  note(fmt::format("scope {}", scope.group));
  return place;
}

void Kernel::sync() {
  if (std::exchange(barrier_due_, false)) line("T.cuda.cta_sync()");
}

void Kernel::sync_with_async(bool whole_cluster) {
  line("T.ptx.fence.proxy_async()");
  if (has_tmem_) line("T.ptx.tcgen05.fence.before_thread_sync()");
  line(whole_cluster ? "T.cuda.cluster_sync()" : "T.cuda.cta_sync()");
  if (has_tmem_) line("T.ptx.tcgen05.fence.after_thread_sync()");
  barrier_due_ = false;
}

std::string Kernel::tmem_address() {
  if (!std::exchange(has_tmem_, true)) {
    line(R"(tmem = pool.alloc((1,), "uint32"))");
    // A pair may allocate only once each block knows that the other has started.
    if (pairs) line("T.cuda.cluster_sync()");
    line(fmt::format("T.ptx.tcgen05.alloc(tmem.ptr_to([0]), 512, cta_group={})", pairs ? 2 : 1),
         {"if warp == 0:"});
    sync_with_async(pairs);
  }
  return "tmem[0]";
}

void Kernel::record(Plant plant) {
  wants_plant = false;
  program_.check = true;
  program_.plant = std::move(plant);
}

std::string Kernel::head() const {
  std::vector<std::string> parameters = parameters_;
  for (std::size_t i = 0; i < program_.scalars.size(); ++i)
    parameters.push_back(fmt::format("p{}: T.int32", i));
  std::string text = fmt::format(
      "from flatir.pieces import BarrierRing, mma_fragments, wgmma_fragment\n"
      "from tvm_tirx.layout import R, S, TCol, TileLayout, TLane, laneid, tid_in_wg, tx, warpid, "
      "wid_in_wg\n\n@T.function\ndef main{}(\n    {},\n):\n",
      symbols_.empty() ? "" : fmt::format("[{}]", fmt::join(symbols_, ", ")),
      fmt::join(parameters, ",\n    "));
  for (const std::string& statement : host_) text += "    " + statement + "\n";
  return text;
}

Program Kernel::finish() {
  for (const auto& ending : endings_) ending();
  if (has_tmem_) {
    sync_with_async(pairs);
    line(fmt::format("T.ptx.tcgen05.dealloc(tmem[0], 512, cta_group={})", pairs ? 2 : 1),
         {"if warp == 0:"});
  }

  program_.script = head();
  const int first_line = 1 + static_cast<int>(std::ranges::count(program_.script, '\n'));
  for (const std::string& statement : body_) program_.script += "    " + statement + "\n";
  if (program_.plant) program_.plant->line += first_line;

  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    program_.tensors[i].after = arguments_[i]->cells;
    program_.tensors[i].writer = arguments_[i]->writer;
  }
  program_.fits_shared_memory = shared_bytes_ <= max_shared_bytes(arch);
  program_.choices_used = choices.used();
  return std::move(program_);
}

}  // namespace flatir::fuzz::tiles
