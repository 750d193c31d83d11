#include <flatir/tests/fuzz/tiles/steps.h>

namespace flatir::fuzz::tiles {

using namespace ir;

namespace {

const char* python_bool(bool value) { return value ? "True" : "False"; }

Shape oriented(int rows, int columns, bool transposed) {
  return transposed ? Shape{columns, rows} : Shape{rows, columns};
}

enum class Role : std::uint8_t { D, A, B };

/// A product for mma.sync, which a grid of warps shares.
struct WarpProduct {
  Team team;
  int warps_down;
  int warps_across;
  int m;
  int n;
  int k;
  bool transpose_a;
  bool transpose_b;

  static WarpProduct any(Kernel& kernel) {
    Choices& choices = kernel.choices;
    const Team team = kernel.team(kernel.any_scope(Scope::Warp), 2);
    const int warps = team.size / 32;
    int down = choices.pick({1, 2, warps});
    if (warps % down != 0) down = 1;
    return {team,
            down,
            warps / down,
            16 * down * choices.pick({1, 1, 1, 2}),
            8 * warps / down * choices.pick({1, 1, 2, 3}),
            16 * choices.pick({1, 1, 2}),
            choices.one_in(2),
            choices.one_in(2)};
  }

  /// A new fragment. A and B may be deeper than the product, which then takes a slice.
  Slice operand(Kernel& kernel, Role role, DType dtype, bool whole_numbers) const {
    const int spare = role != Role::D && kernel.choices.one_in(4) ? 16 : 0;
    const Shape shape = role == Role::D   ? Shape{m, n}
                        : role == Role::A ? oriented(m, k + spare, transpose_a)
                                          : oriented(k + spare, n, transpose_b);
    const std::string layout = fmt::format(
        "mma_fragments({}, {}, {}, ({}, {}), {}, {})[{}]", m, n, k + spare, warps_down,
        warps_across, python_bool(transpose_a), python_bool(transpose_b), static_cast<int>(role));
    Slice slice = whole(fragment(kernel, team, dtype, shape, layout, whole_numbers));
    for (Range& range : slice.ranges) range.grain = range.extent;
    if (role != Role::D) {
      const int axis = (role == Role::A ? !transpose_a : transpose_b) ? 1 : 0;
      slice.ranges[axis] = {.start = {spare * kernel.choices.below(2)}, .extent = k, .grain = 16};
    }
    return slice;
  }
};

void move_matrices(Kernel& kernel, bool loads) {
  Choices& choices = kernel.choices;
  const WarpProduct product = WarpProduct::any(kernel);
  const DType dtype = choices.pick({float16, bfloat16, int16, uint16});
  const Slice held =
      product.operand(kernel, choices.pick({Role::D, Role::A, Role::B}), dtype, false);
  Request tile{Space::Shared, dtype, held.shape(), !loads, {1, 8}};
  if (!choices.one_in(3)) tile.swizzle = choices.below(4);
  const Slice shared = place(kernel, product.team, tile);
  const Operation copy{{"copy", loads ? held : shared, {loads ? shared : held}},
                       loads ? "ldmatrix" : "stmatrix",
                       product.team};
  if (!predict(copy, kernel.actors(copy.team))) return;
  perform(kernel, copy);
  offer(kernel, copy.team, copy.destination);
}

/// C = A·Bᵀ from shared memory, for wgmma or tcgen05.
struct AsyncProduct {
  Operation operation;
  bool transpose_a;
  bool transpose_b;
  bool accumulates;

  /// It lacks its destination. B has `b_rows` of the product's N rows.
  static AsyncProduct any(Kernel& kernel, const Team& team, const char* lowering, int m,
                          int b_rows) {
    Choices& choices = kernel.choices;
    AsyncProduct made{
        {{}, lowering, team}, choices.one_in(3), choices.one_in(3), choices.one_in(2)};
    const DType dtype = choices.pick({float16, bfloat16});
    const int k = 16 * choices.pick({1, 1, 2, 3, 4});
    made.operation.name = "gemm_async";
    for (const auto& [rows, transposed] :
         {std::pair(m, made.transpose_a), {b_rows, made.transpose_b}}) {
      // A slice lies within one strip of the swizzle, or takes whole ones.
      const int length = transposed ? rows : k;
      int swizzle = choices.below(4);
      while (length > strip_of(swizzle, dtype) && length % strip_of(swizzle, dtype) != 0) --swizzle;
      const int strip = strip_of(swizzle, dtype);
      const int grain = strip % length == 0 && !transposed ? length : strip;
      made.operation.sources.emplace_back(place(kernel, team,
                                                {.space = Space::Shared,
                                                 .dtype = dtype,
                                                 .shape = oriented(rows, k, transposed),
                                                 .grains = {8, grain},
                                                 .swizzle = swizzle,
                                                 .whole_numbers = true}));
    }
    const std::string accumulates = choices.one_in(3)
                                        ? kernel.scalar(made.accumulates ? 1 : 0) + " > 0"
                                        : python_bool(made.accumulates);
    made.operation.options.push_back(fmt::format("transA={}, transB={}, accum={}",
                                                 python_bool(made.transpose_a),
                                                 python_bool(made.transpose_b), accumulates));
    return made;
  }

  [[nodiscard]] Matrix b(Actor actor) const {
    return Matrix::of(std::get<Slice>(operation.sources[1]), actor, transpose_b);
  }

  void predict(Actor actor, const Matrix& all_of_b) const {
    const Slice& sums = operation.destination;
    multiply(sums, actor, Matrix::of(std::get<Slice>(operation.sources[0]), actor, transpose_a),
             all_of_b, accumulates ? &sums : nullptr);
  }
};

/// Columns of tensor memory, which a warpgroup fills from registers and later reads back.
class TensorMemory {
 public:
  TensorMemory(Kernel& kernel, DType dtype, int columns, bool whole_numbers)
      : kernel_(kernel), team_(kernel.team(Scope::Warpgroup, 1)) {
    const std::string address = kernel.tmem_address();
    const Shape shape{128, columns};
    tensor_ = &kernel.keep(
        {kernel.name("t"), &kernel.memory(Space::Tmem, dtype, size_of(shape)), dtype, shape});
    kernel.line(fmt::format(R"({0} = T.decl_buffer({1}, "{2}", scope="tmem", allocated_addr={3}, )"
                            "layout=TileLayout(S[{1} : (1 @ TLane, 1 @ TCol)]))",
                            tensor_->name, tuple_text(shape), to_string(dtype), address));
    registers_ = &row_fragment(kernel, team_, dtype, columns, whole_numbers);
    kernel.sync_with_async(kernel.pairs);
    move(whole(*tensor_), whole(*registers_), "T.ptx.tcgen05.wait.st()");
  }

  [[nodiscard]] const Team& team() const { return team_; }

  Slice any_columns(int count, int grain) {
    Slice slice = whole(*tensor_);
    slice.ranges[1] = {.extent = count, .grain = grain};
    const int start = grain * kernel_.choices.below(((tensor_->shape[1] - count) / grain) + 1);
    shift(kernel_, slice.ranges[1].start, start, kernel_.choices.one_in(3), grain);
    return slice;
  }

  void read_back() {
    registers_->memory->writer = tensor_->memory->writer;
    move(whole(*registers_), whole(*tensor_), "T.ptx.tcgen05.wait.ld()");
  }

 private:
  void move(const Slice& to, const Slice& from, const std::string& wait) {
    const Operation copy{{"copy_async", to, {from}}, "", team_};
    if (predict(copy, kernel_.actors(team_))) kernel_.emit(copy);
    kernel_.line(wait, team_.headers);
  }

  Kernel& kernel_;
  Team team_;
  const Tensor* tensor_;
  const Tensor* registers_;
};

}  // namespace

void ldmatrix(Kernel& kernel) { move_matrices(kernel, true); }
void stmatrix(Kernel& kernel) { move_matrices(kernel, false); }

void mma_sync(Kernel& kernel) {
  Choices& choices = kernel.choices;
  const WarpProduct product = WarpProduct::any(kernel);
  const DType dtype = choices.pick({float16, bfloat16});
  const Slice a = product.operand(kernel, Role::A, dtype, true);
  const Slice b = product.operand(kernel, Role::B, dtype, true);
  const Slice d = product.operand(kernel, Role::D, float32, true);
  const bool adds = choices.one_in(2);
  const Slice c = adds && choices.one_in(2) ? product.operand(kernel, Role::D, float32, true) : d;
  for (const Actor actor : kernel.actors(product.team)) {
    multiply(d, actor, Matrix::of(a, actor, product.transpose_a),
             Matrix::of(b, actor, !product.transpose_b), adds ? &c : nullptr);
  }
  Operation gemm{{"gemm", d, {a, b, c}}, "mma.sync", product.team};
  gemm.options.push_back(fmt::format("transpose_A={}, transpose_B={}, beta={}",
                                     python_bool(product.transpose_a),
                                     python_bool(product.transpose_b), adds ? 1 : 0));
  gemm.unread_sources = adds ? 0 : 1;
  perform(kernel, gemm);
}

void wgmma(Kernel& kernel) {
  Choices& choices = kernel.choices;
  const Team team = kernel.team(Scope::Warpgroup, 2);
  const int m = choices.pick({64, 64, 64, 128});
  const int n = 8 * (choices.one_in(24) ? 1 + choices.below(32 * 64 / m) : 1 + choices.below(4));
  AsyncProduct product = AsyncProduct::any(kernel, team, "wgmma", m, n);
  const int spare = choices.one_in(4) ? 8 : 0;
  Slice& sums = product.operation.destination;
  sums = whole(fragment(kernel, team, float32, {m, n + spare},
                        fmt::format("wgmma_fragment({}, {})", m, n + spare), true));
  sums.ranges[0].grain = 64;
  sums.ranges[1] = {.start = {spare * choices.below(2)}, .extent = n, .grain = 8};
  for (const Actor actor : kernel.actors(team)) product.predict(actor, product.b(actor));

  kernel.sync_with_async();
  const bool waits = !omits_wait(kernel, "wgmma");
  perform(kernel, product.operation);
  kernel.line("T.ptx.wgmma.commit_group()", team.headers);
  if (waits) kernel.line("T.ptx.wgmma.wait_group(0)", team.headers);
}

void tmem_copy(Kernel& kernel) {
  Choices& choices = kernel.choices;
  const int count = choices.pick({1, 2, 3, 4, 7, 8, 12});
  const DType dtype = choices.pick({float32, int32, uint32});
  TensorMemory memory(kernel, dtype, count + choices.below(4), false);
  const Slice columns = memory.any_columns(count, 1);
  const int spare = choices.below(3);
  Slice held = whole(row_fragment(kernel, memory.team(), dtype, count + spare, false));
  held.ranges[1] = {.start = {choices.below(spare + 1)}, .extent = count};

  const bool loads = choices.one_in(2);
  const Operation copy{{"copy_async", loads ? held : columns, {loads ? columns : held}},
                       "tmem<->local",
                       memory.team()};
  if (!predict(copy, kernel.actors(copy.team))) return;
  // Using its registers stands for a load's wait, so only a store can miss one.
  const bool waits = loads || !omits_wait(kernel, "tmem<->local");
  perform(kernel, copy);
  if (waits)
    kernel.line(loads ? "T.ptx.tcgen05.wait.ld()" : "T.ptx.tcgen05.wait.st()", copy.team.headers);
  if (!loads) memory.read_back();
}

void tcgen05(Kernel& kernel) {
  Choices& choices = kernel.choices;
  const int group = kernel.pairs ? 2 : 1;
  const int b_rows = 8 * (1 + choices.below(choices.one_in(32) ? 32 / group : 3 - group));
  const int n = b_rows * group;
  Team team = kernel.team(Scope::Thread, 1);
  if (kernel.pairs) team.headers.emplace_back("if rank == 0:");
  AsyncProduct product = AsyncProduct::any(kernel, team, "tcgen05", 128, b_rows);
  TensorMemory memory(kernel, float32, n + (choices.one_in(3) ? 8 : 0), true);
  product.operation.destination = memory.any_columns(n, 8);
  for (const Actor actor : kernel.actors(team)) {
    // Each block of a pair holds half of B's rows.
    Matrix b = product.b({actor.block / group * group});
    if (kernel.pairs) {
      const Matrix rest = product.b({actor.block | 1});
      b.rows += rest.rows;
      b.elements.insert(b.elements.end(), rest.elements.begin(), rest.elements.end());
    }
    product.predict(actor, b);
  }

  const std::string barrier = kernel.name("done");
  kernel.line(barrier + " = BarrierRing(pool, 1)");
  kernel.line(barrier + ".init()", {"if thread == 0:"});
  kernel.line("T.ptx.fence.mbarrier_init()", {"if thread == 0:"});
  kernel.sync_with_async(kernel.pairs);
  if (kernel.pairs) {
    product.operation.options.emplace_back("cta_group=2");
    kernel.note("lowering tcgen05 pair");
  }
  const bool waits = !omits_wait(kernel, "tcgen05");
  perform(kernel, product.operation);
  kernel.line(fmt::format("T.ptx.tcgen05.commit({}.at(0), cta_group={}{})", barrier, group,
                          kernel.pairs ? ", cta_mask=3" : ""),
              team.headers);
  if (waits) kernel.line(fmt::format("T.ptx.mbarrier.try_wait({}.at(0), 0)", barrier));
  kernel.line("T.ptx.tcgen05.fence.after_thread_sync()");
  memory.read_back();
}

}  // namespace flatir::fuzz::tiles
