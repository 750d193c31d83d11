#include <flatir/script/tvm/names.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

namespace flatir::ir::script::tvm {
namespace {

using Text = std::string_view;

constexpr auto kPackages = std::to_array<Text>({"tvm", "tvm_tirx", "tvm_ffi", "tirx"});

/// Upstream's older and newer names, and what may be imported on its own, with the usual spelling.
constexpr std::pair<Text, Text> kAliases[] = {
    {"tirx", "T"},
    {"tvm.tirx", "T"},
    {"tvm.script.tirx", "T"},
    {"tvm_tirx.script.tirx", "T"},
    {"I", "T"},
    {"ir", "T"},
    {"tile", "T.tile"},
    {"Tx", "T.tile"},
    {"T.tile.warp", "T.warp"},
    {"T.tile.wg", "T.warpgroup"},
    {"T.tile.warpgroup", "T.warpgroup"},
    {"T.wg", "T.warpgroup"},
    {"T.tile.cta", "T.cta"},
    {"T.tile.cluster", "T.cluster"},

    {"T.Buffer", "T.Tensor"},
    {"T.macro", "T.inline"},
    {"T.select", "T.Select"},
    {"T.ramp", "T.Ramp"},
    {"T.broadcast", "T.Broadcast"},
    {"T.fabs", "T.abs"},
    {"T.nearbyint", "T.round"},
    {"T.float8_e4m3", "T.float8_e4m3fn"},
    {"T.ptx.tcgen05.encode_matrix_descriptor", "T.cuda.tcgen05.encode_matrix_descriptor"},
    {"T.type_annotation", "T.DataType"},
    {"T.handle_add_byte_offset", "T.ptr_byte_offset"},
    {"T.tvm_warp_activemask", "T.cuda.__activemask"},
    {"tvm.DataType", "T.DataType"},
    {"DataType", "T.DataType"},
    {"typing.TypeVar", "TypeVar"},

    {"layout", "T"},
    {"T.layout", "T"},
    {"TileLayout", "T.TileLayout"},
    {"ComposeLayout", "T.ComposeLayout"},
    {"S", "T.S"},
    {"R", "T.R"},
    {"T.Axis", "Axis"},
    {"m", "Axis.m"},
    {"TLane", "Axis.TLane"},
    {"TCol", "Axis.TCol"},
    {"laneid", "Axis.laneid"},
    {"warpid", "Axis.warpid"},
    {"wid_in_wg", "Axis.wid_in_wg"},
    {"tid_in_wg", "Axis.tid_in_wg"},
    {"tx", "Axis.tx"},
    {"mma_shared_layout", "T.mma_shared_layout"},
    {"tma_shared_layout", "T.mma_shared_layout"},
    {"T.tma_shared_layout", "T.mma_shared_layout"},
    {"T.SwizzleMode", "SwizzleMode"},
};

/// In the order of `SwizzleMode`.
constexpr auto kSwizzleModes =
    std::to_array<Text>({"SwizzleMode.SWIZZLE_NONE", "SwizzleMode.SWIZZLE_32B_ATOM",
                         "SwizzleMode.SWIZZLE_64B_ATOM", "SwizzleMode.SWIZZLE_128B_ATOM"});

}  // namespace

bool is_package(Text name) { return std::ranges::count(kPackages, name) != 0; }

std::span<const std::pair<Text, Text>> aliases() { return kAliases; }

Text usual_name(Text name) {
  static const std::unordered_map<Text, Text> usual(std::begin(kAliases), std::end(kAliases));
  const auto found = usual.find(name);
  return found != usual.end() ? found->second : name;
}

std::optional<int> swizzle_mode(Text name) {
  const auto* mode = std::ranges::find(kSwizzleModes, name);
  if (mode == kSwizzleModes.end()) return std::nullopt;
  return mode - kSwizzleModes.begin();
}

}  // namespace flatir::ir::script::tvm
