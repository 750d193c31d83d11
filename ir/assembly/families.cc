#include <flatir/ir/assembly/families.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <unordered_map>

namespace flatir::ir {
namespace {

struct FamilyRow {
  /// Each of these two is a list of words. Patterns are separated by ` / `.
  std::string_view families;
  std::string_view needs;
  std::string_view patterns;
};

// clang-format off
/// The CUDA compiler may keep loaded values across these.
constexpr auto kOnRegisters = std::to_array<FamilyRow>({
    {"and or xor not mov", "pred", "D, p*"},
    // With operands of mixed precision, the last is as wide as the result.
    {"add sub", "f32", "d, r, o"},
    {"fma", "f32", "d, r, r, o"},
    {"mad", "wide s32", "d, r, r, q"},
    {"mad", "wide u32", "d, r, r, q"},
    {"mad", "wide", "d, r, r, w"},
    {"abs add addc and bfind bmsk brev clz cnot copysign cos div dp2a dp4a ex2 fma fns lg2 mad mad24 "
     "madc max min mul mul24 neg not or popc prmt rcp rem rsqrt sad shf sin sqrt sub subc szext "
     "tanh xor cvt.pack", "", "d, r*"},
    {"slct", "", "d, o, o, r"},
    {"shl shr mapa", "", "d, r, w"},
    {"bfe", "", "d, r, w, w"},
    {"bfi", "", "d, r, r, w, w"},
    {"lop3", "", "d, r, r, r, n / d|D, r, r, r, n, p / _|D, r, r, r, n, p"},
    {"set", "", "d, r, r / d, r, r, p"},
    {"setp", "", "D, r, r / D, r, r, p / D|D, r, r / D|D, r, r, p"},
    {"selp", "", "d, r, r, p"},
    {"testp", "", "D, r"},
    {"isspacep", "", "D, q"},
    {"cvta getctarank movmatrix mov", "", "d, r"},
    {"mov", "b16", "e, {b, b} / {B, B}, r"},
    {"mov", "b32", "e, {h, h} / e, {b, b, b, b} / {d, d}, r / {B, B, B, B}, r"},
    {"mov", "b64", "e, {w, w} / e, {h, h, h, h} / {d*}, r"},
    {"mov", "b128", "e, {q, q} / e, {w, w, w, w} / {d*}, r"},
    {"cvt", "e2m1x2$", "d, b"},
    {"cvt", "e2m1x2", "B, r*"},
    {"cvt", "rs", "d, r, r, w / d, {r, r, r, r}, w"},
    {"cvt", "", "d, r*"},

    {"shfl.sync", "", "d, r, w, w, w / d|D, r, w, w, w"},
    {"vote.sync", "ballot", "d, p, w"},
    {"vote.sync", "pred", "D, p, w"},
    {"match", "", "d, r, w / d|D, r, w"},
    {"redux.sync", "", "d, r, w"},
    {"elect.sync", "", "d|D, w"},
    {"activemask", "", "d"},
    {"createpolicy", "", "d / d, [a], w, w"},
    {"createpolicy", "fractional", "d, f"},
    {"createpolicy", "cvt", "d, q"},

    {"mma", "sp* block_scale", "{d#}, {w#}, {w#}, {f#}, w, n, w, {h, h}, w, {h, h}"},
    {"mma", "block_scale", "{d#}, {w#}, {w#}, {f#}, w, {h, h}, w, {h, h}"},
    {"mma", "sp*", "{d#}, {w#}, {w#}, {r#}, w, n"},
    {"mma", "sync", "{d#}, {w#}, {w#}, {r#}"},
});

constexpr auto kOnMemory = std::to_array<FamilyRow>({
    {"ld ldu multimem.ld_reduce", "", "<d>, [a]"},
    {"st red multimem.st multimem.red", "", "[A], <r>"},
    {"st.async red.async", "", "[A], <r>, [A] / [A], <r>"},
    {"st.bulk", "", "[A], q, 0"},
    {"atom", "cas", "d, [A], r, r / _, [A], r, r"},
    {"atom", "", "<d>, [A], <r> / _, [A], <r>"},
    {"prefetch prefetchu", "", "[a]"},
    {"applypriority", "", "[a], 128"},
    {"discard", "", "[A], 128"},
    {"ldmatrix", "sync", "{d*}, [a]"},
    {"stmatrix", "sync", "[A], {w*}"},

    {"cp", "commit_group", ""},
    {"cp", "wait_all", ""},
    {"cp", "wait_group", "n"},
    {"cp", "mbarrier", "[A]"},
    {"cp", "tensor prefetch", "[g, {w#}] / [g, {w#}], {h*}"},
    {"cp", "tensor bulk_group", "[G, {w#}], [s]"},
    {"cp", "tensor", "[s], [g, {w#}], [s] / [s], [g, {w#}], [s], {h*}"},
    {"cp", "prefetch", "[g], w"},
    {"cp", "bulk_group", "[G], [s], w"},
    {"cp", "bulk global", "[s], [g], w, [s] / [s], [g], w, w, w, [s]"},
    {"cp", "bulk", "[s], [s], w, [s]"},
    {"cp", "shared* global", "[s], [g], n / [s], [g], n, w / [s], [g], n, p"},
    {"tensormap.replace", "global_address", "[A], r"},
    {"tensormap.replace", "rank", "[A], r"},
    {"tensormap.replace", "", "[A], n, r / [A], n"},
    {"tensormap.cp_fenceproxy", "", "[G], [s], 128"},

    {"mbarrier", "noComplete", "u, [A], w"},
    {"mbarrier", "arrive*", "e, [A] / e, [A], w / _, [A] / _, [A], w"},
    {"mbarrier", "parity", "D, [a], w / D, [a], w, w"},
    {"mbarrier", "test_wait", "D, [a], q"},
    {"mbarrier", "try_wait", "D, [a], q / D, [a], q, w"},
    {"mbarrier", "pending_count", "d, q"},
    {"mbarrier", "inval", "[A]"},
    {"mbarrier", "init", "[A], w"},
    {"mbarrier", "expect_tx", "[A], w"},
    {"mbarrier", "complete_tx", "[A], w"},
    {"bar barrier", "red popc", "d, w*, p"},
    {"bar barrier", "red", "D, w*, p"},
    {"bar barrier", "", "w* / "},
    {"fence", "tensormap::generic acquire", "[g], 128"},
    {"fence membar griddepcontrol trap", "", ""},
    {"nanosleep", "", "w"},
    {"setmaxnreg", "", "n"},
    {"clusterlaunchcontrol", "try_cancel", "[A], [A]"},
    {"clusterlaunchcontrol", "is_canceled", "D, r"},
    {"clusterlaunchcontrol", "get_first_ctaid*", "<u>, r"},

    {"wgmma", "mma_async", "{u*}, q, q, p, n, n, n, n / {u*}, q, q, p, n, n / {u*}, q, q, p"},
    {"wgmma", "mma_async", "{u*}, {w, w, w, w}, q, p, n, n, n / {u*}, {w, w, w, w}, q, p, n, n"},
    {"wgmma", "mma_async", "{u*}, {w, w, w, w}, q, p"},
    {"wgmma", "wait_group", "n"},
    {"wgmma", "sync", ""},

    {"tcgen05", "alloc", "[A], w"},
    {"tcgen05", "dealloc", "w, w"},
    {"tcgen05", "commit", "[A]"},
    {"tcgen05", "ld red 16x32bx2", "{d*}, d, [t], n"},
    {"tcgen05", "ld red", "{d*}, d, [t]"},
    {"tcgen05", "ld 16x32bx2", "{d*}, [t], n"},
    {"tcgen05", "ld", "{d*}, [t]"},
    {"tcgen05", "st 16x32bx2", "[t], n, {r*}"},
    {"tcgen05", "st", "[t], {r*}"},
    {"tcgen05", "cp", "[t], q"},
    {"tcgen05", "shift", "[t]"},
    {"tcgen05", "mma sp ws", "[t], m, q, [t], w, p / [t], m, q, [t], w, p, q"},
    {"tcgen05", "mma sp block_scale", "[t], m, q, [t], w, [t], [t], p"},
    {"tcgen05", "mma sp", "[t], m, q, [t], w, p / [t], m, q, [t], w, {w*}, p"},
    {"tcgen05", "mma ws", "[t], m, q, w, p / [t], m, q, w, p, q"},
    {"tcgen05", "mma block_scale", "[t], m, q, w, [t], [t], p"},
    {"tcgen05", "mma", "[t], m, q, w, p / [t], m, q, w, {w*}, p"},
    {"tcgen05", "", ""},
});
// clang-format on

using Families = std::unordered_map<std::string_view, std::vector<PtxSyntax>>;

[[gnu::cold]] void add_rows(Families& all, std::span<const FamilyRow> rows, bool touches_memory) {
  for (const FamilyRow& row : rows) {
    std::vector<std::string_view> needs = split(row.needs, ' ');
    std::erase(needs, "");
    for (std::string_view pattern : split(row.patterns, '/')) {
      pattern.remove_prefix(pattern.starts_with(' ') ? 1 : 0);
      pattern.remove_suffix(pattern.ends_with(' ') ? 1 : 0);
      for (const std::string_view family : split(row.families, ' '))
        all[family].push_back({family, needs, pattern, touches_memory});
    }
  }
}

const Families& families() {
  static const Families table = [] {
    Families all;
    add_rows(all, kOnRegisters, false);
    add_rows(all, kOnMemory, true);
    return all;
  }();
  return table;
}

}  // namespace

std::span<const PtxSyntax> syntaxes_of(const Opcode& opcode) {
  const std::string_view text = opcode.text();
  const std::size_t first_dot = std::min(text.find('.'), text.size());
  // `st.async` is no kind of `st`.
  for (const std::size_t end : {text.find('.', first_dot + 1), first_dot}) {
    const auto found = families().find(text.substr(0, end));
    if (found != families().end()) return found->second;
  }
  return {};
}

std::string trailing_operands(const Opcode& opcode) {
  std::string pattern;
  if (opcode.has("multicast::cluster")) pattern += ", h";
  if (opcode.has("L2::cache_hint")) pattern += ", q";
  if (opcode.has("cp_mask") || opcode.has("scaled::n2::ue8m0")) pattern += ", h";
  return pattern;
}

std::vector<std::string_view> family_names() {
  std::vector<std::string_view> names;
  for (const auto& [name, syntaxes] : families()) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

std::optional<std::string_view> family_named(std::string_view name) {
  std::string dotted(name);
  if (const std::size_t joint = name.find('_'); joint != std::string_view::npos)
    dotted[joint] = '.';
  const auto found = families().find(dotted);
  return found != families().end() ? std::optional(found->first) : std::nullopt;
}

}  // namespace flatir::ir
