// PTX instructions that move tiles, and the tensor maps that some of them go by.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/rows.h>
#include <flatir/ir/operators/tile_operations.h>
#include <flatir/support/strings.h>

namespace flatir::ir {
namespace {

using enum Accepts;

constexpr std::size_t kMaxMapRank = 5;

void add_matrix_copies(std::vector<Operator>& rows) {
  const Parameter row{"row", SharedPointer};
  const Parameter count{"num", Constant, {}, {1, 2, 4}};
  const Parameter transposed{"trans", Constant, false};
  rows.push_back(ptx("ldmatrix",
                     "Loads `num` matrices of 8 by 8 16-bit elements into registers. Each lane "
                     "gives the address of one row.",
                     Feature::None,
                     {counted_registers("dst", RegistersOut, 2), row, count, transposed},
                     "ldmatrix.sync.aligned.m8n8.x$num?trans(.trans).shared.b16 $dst, [$row];"));
  rows.push_back(ptx("stmatrix",
                     "Stores `num` matrices of 8 by 8 16-bit elements from registers. Each lane "
                     "gives the address of one row.",
                     Feature::Stmatrix,
                     {row, counted_registers("src", RegistersIn, 2), count, transposed},
                     "stmatrix.sync.aligned.m8n8.x$num?trans(.trans).shared.b16 [$row], $src;"));
}

void add_cp_async(std::vector<Operator>& rows) {
  rows.push_back(ptx("cp_async",
                     "Starts a copy from global to shared memory. With `zeros` it writes those, "
                     "and leaves `src` unread.",
                     Feature::None,
                     {{"dst", SharedPointer},
                      {.name = "src", .accepts = Pointer, .read_only = true},
                      {"bytes", Constant, 16, {4, 8, 16}},
                      {"level", Text, "ca", {"ca", "cg"}},
                      {"zeros", Bool, false}},
                     ".reg .b64 source;\ncvta.to.global.u64 source, $src;\n"
                     "?zeros(.reg .pred ignore;\nsetp.ne.u32 ignore, $zeros, 0;\n)"
                     "cp.async.$level.shared.global [$dst], [source], $bytes?zeros(, ignore);"));
  rows.back().check = [](Node node) -> Result<> {
    const List<Expr> args = node.to<Call>().args();
    if (args[2].as_int() == 16 || args[3].to<StringImm>().value() != "cg") return {};
    return error(Code::Operands, "a copy that bypasses L1 moves 16 bytes");
  };
  rows.push_back(ptx("cp_async.commit_group",
                     "Makes a group of this thread's `cp_async` copies since the last one.",
                     Feature::None, {}, "cp.async.commit_group;"));
  rows.push_back(
      ptx("cp_async.wait_group",
          "Waits until at most `n` of this thread's groups of `cp_async` copies are pending.",
          Feature::None, {{"n", Constant, 0}}, "cp.async.wait_group $n;"));
}

void add_tma(std::vector<Operator>& rows, std::size_t rank) {
  const auto add = [&](std::string_view name, const std::string& summary, Feature needs,
                       std::vector<Parameter> parameters, std::string text, std::size_t more = 0) {
    std::vector<std::string> coordinates;
    for (std::size_t axis = 0; axis < rank + more; ++axis) {
      parameters.push_back({fmt::format("c{}", axis), Integer});
      coordinates.push_back(fmt::format("$c{}", axis));
    }
    parameters.push_back(
        {"cache_hint", Text, "", {"", "evict_first", "evict_normal", "evict_last"}});
    text.replace(text.find("BOX"), 3, "[$map, {" + comma_list(coordinates) + "}]");
    rows.push_back(
        ptx(more == 0 ? fmt::format("tma.{}_{}d", name, rank) : fmt::format("tma.{}", name),
            summary + " Coordinates are innermost first.", needs, std::move(parameters),
            fmt::format("?cache_hint(.reg .b64 policy;\n"
                        "createpolicy.fractional.L2::$cache_hint.b64 policy;\n)"
                        "cp{}.async.bulk.tensor.{}d{}?cache_hint(, policy);",
                        name == "reduce" ? ".reduce" : "", rank, text)));
  };
  const std::vector<Parameter> load{{"dst", SharedPointer},
                                    {.name = "map", .accepts = TensorMap, .read_only = true},
                                    {"bar", SharedPointer},
                                    {"cta_mask", Integer16}};
  const std::string head =
      ".shared::cluster.global.mbarrier::complete_tx::bytes?cta_mask(.multicast::cluster)";
  const std::string hinted = "?cache_hint(.L2::cache_hint)";
  const std::string operands = hinted + "\n[$dst], BOX, [$bar]?cta_mask(, $cta_mask)";
  add("load", "Starts a TMA copy of one box into shared memory, whose bytes `bar` counts.",
      Feature::Tma, load, head + operands);
  add("pair_load", "Starts a TMA load whose barrier may be in either block of a pair.",
      Feature::Tma | Feature::Tcgen05, load, head + ".cta_group::2" + operands);
  add("store", "Starts a TMA copy of one box into global memory.", Feature::Tma,
      {{"map", TensorMap}, {"src", SharedPointer}},
      ".global.shared::cta.bulk_group" + hinted + " BOX, [$src]");
  add("reduce", "Starts a TMA store that combines its box with what is in global memory.",
      Feature::Tma,
      {{"map", TensorMap},
       {"src", SharedPointer},
       {"combine", Text, {}, {"add", "min", "max", "inc", "dec", "and", "or", "xor"}}},
      ".global.shared::cta.$combine.bulk_group" + hinted + " BOX, [$src]");
  if (rank != 2) return;
  std::string gather = head;
  gather.insert(gather.find(".mbarrier"), ".tile::gather4");
  add("gather4", "Starts a TMA load of four rows, given a column and then the rows.",
      Feature::Tma | Feature::Tcgen05, load, gather + operands, 3);
  add("pair_gather4", "Like `gather4`, but the barrier may be in either block of a pair.",
      Feature::Tma | Feature::Tcgen05, load, gather + ".cta_group::2" + operands, 3);
}

/// The extents of the box follow this many operands.
template <std::size_t Before>
Result<> check_tensor_map(Node node) {
  const List<Expr> args = node.to<Call>().args();
  const auto type = args[0].type().to<TensorType>();
  const std::size_t rank = type.shape().size();
  if (type.scope() != MemoryScope::Global || rank < 1 || rank > kMaxMapRank) {
    return error(Code::Type, "a tensor map needs a global tensor of 1 to {} dimensions",
                 kMaxMapRank);
  }
  if (args.size() == rank + Before) return {};
  return error(Code::Operands, "the box needs {} extents, not {}", rank, args.size() - Before);
}

}  // namespace

std::vector<Operator> copy_rows() {
  std::vector<Operator> rows{{.name = std::string(op::kTensorMap),
                              .parameters = {{"tensor", Accepts::Tensor},
                                             {"swizzle_bytes", Constant, {}, {0, 32, 64, 128}}},
                              .rest = Constant,
                              .result = returns::Opaque{std::string(opaque::kTensorMap)},
                              .effect = Effect::Declares,
                              .place = Place::Host,
                              .check = check_tensor_map<2>,
                              .summary = "Describes a tensor to TMA. The extents of the box that "
                                         "one copy moves follow, outermost first."}};
  Operator tuned = rows.back();
  tuned.name = kTensorMapWithOptions;
  tuned.parameters.push_back({"l2_promotion", Constant, {}, {0, 64, 128, 256}});
  tuned.parameters.push_back({"fills_nan", Constant, {}, {0, 1}});
  tuned.parameters.push_back({"rounds_to_tf32", Constant, {}, {0, 1}});
  tuned.summary = "Like `tensor_map`, with the options that few copies ask for.";
  tuned.check = check_tensor_map<5>;
  rows.push_back(std::move(tuned));
  add_matrix_copies(rows);
  add_cp_async(rows);
  for (std::size_t rank = 1; rank <= kMaxMapRank; ++rank) add_tma(rows, rank);
  rows.push_back(ptx("prefetch_tensormap", "Fetches a tensor map ahead of its first use.",
                     Feature::Tma, {{.name = "map", .accepts = TensorMap, .read_only = true}},
                     "prefetch.tensormap [$map];"));
  rows.push_back(ptx("cp_async.bulk.commit_group",
                     "Makes a group of this thread's TMA stores since the last one.", Feature::Tma,
                     {}, "cp.async.bulk.commit_group;"));
  rows.push_back(ptx("cp_async.bulk.wait_group",
                     "Waits until at most `n` of this thread's groups of TMA stores are pending. "
                     "With `read`, it waits only until their sources are read.",
                     Feature::Tma, {{"n", Constant, 0}, {"read", Constant, true}},
                     "cp.async.bulk.wait_group?read(.read) $n;"));
  return rows;
}

}  // namespace flatir::ir
