#include <flatir/sim/isa/requirements.h>

namespace flatir::sim {
namespace {

/// An opcode needs the feature if it has one of the mnemonics and one of the modifiers. An empty
/// list matches anything.
struct Requirement {
  std::string_view mnemonics;
  std::string_view modifiers;
  Feature feature;
};

/// These follow what ptxas accepts for each target. The first row that fails gives the error, so
/// the rarest features come first.
constexpr Requirement kRequirements[] = {
    {"tcgen05", "kind::i8", Feature::IntegerTcgen05},
    {"tcgen05", "scale_vec::1X scale_vec::2X scale_vec::4X", Feature::ScaleVectors},
    {"tcgen05", "red", Feature::ReducingLoad},
    {"tcgen05", "", Feature::Tcgen05},
    {"mma", "block_scale e3m2 e2m3 e2m1", Feature::SubByteMma},
    {"mma ldmatrix stmatrix", "kind::f8f6f4 b8 b8x16", Feature::ByteMatrices},
    {"mma", "e4m3 e5m2", Feature::Fp8Mma},
    {"cp", "cta_group::1 cta_group::2 tile::scatter4", Feature::Tcgen05},
    {"cvt", "rs", Feature::StochasticRounding},
    {"cvt", "e2m1x2 e2m3x2 e3m2x2 ue8m0x2", Feature::SubByteConversion},
    {"clusterlaunchcontrol", "multicast::cluster::all", Feature::MulticastCancel},
    {"clusterlaunchcontrol", "", Feature::LaunchControl},
    {"cp", "tile::gather4", Feature::Gather},
    {"wgmma", "", Feature::Wgmma},
    {"tensormap", "replace", Feature::TensorMapReplace},
    {"setmaxnreg", "", Feature::Setmaxnreg},
    {"redux", "f32", Feature::FloatRedux},
    {"add sub mul fma", "f32x2", Feature::ExtendedFloat32},
    {"atom red", "v2 v4 v8", Feature::VectorAtomics},
    {"tensormap", "", Feature::Tma},
    {"cp prefetch fence", "bulk tensormap tensormap::generic", Feature::Tma},
    {"fence", "async async::generic", Feature::Tma},
    {"st red", "async", Feature::MbarrierTransactions},
    {"stmatrix", "", Feature::Stmatrix},
    {"add min max", "s16x2 u16x2", Feature::PackedIntegers},
    {"mbarrier", "expect_tx complete_tx try_wait relaxed", Feature::MbarrierTransactions},
    {"elect", "", Feature::Elect},
    {"griddepcontrol", "", Feature::DependentLaunch},
    {"mapa getctarank", "", Feature::Clusters},
    {"", "cluster shared::cluster", Feature::Clusters},
    {"add sub mul ex2 tanh set setp atom red", "bf16 bf16x2", Feature::Bfloat16Arithmetic},
    {"cvt", "e4m3x2 e5m2x2", Feature::Fp8Conversion},
    {"min max", "xorsign", Feature::XorSign},
};

}  // namespace

void check_requirements(Decoder& d) {
  for (const auto& [mnemonics, modifiers, feature] : kRequirements) {
    if ((mnemonics.empty() || is_among(d.mnemonic(), mnemonics)) &&
        (modifiers.empty() || d.has(modifiers))) {
      d.needs(feature);
    }
  }
}

std::optional<Feature> feature_of_special(std::string_view name) {
  if (name == "%aggr_smem_size") return Feature::AggregateSharedSize;
  const bool of_clusters =
      is_among(name.substr(0, name.find('.')),
               "%clusterid %nclusterid %cluster_ctaid %cluster_nctaid %cluster_ctarank "
               "%cluster_nctarank %is_explicit_cluster");
  return of_clusters ? std::optional(Feature::Clusters) : std::nullopt;
}

}  // namespace flatir::sim
