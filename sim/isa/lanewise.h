#pragma once

#include <flatir/sim/isa/decoder.h>
#include <flatir/sim/machine/simd.h>

#include <array>
#include <type_traits>
#include <utility>

// Turns a function of scalars into an instruction. Its signature gives the operands' types.
namespace flatir::sim {
namespace lanewise {

template <class T>
constexpr std::string_view type_name() {
  if (std::is_same_v<T, bool>) return "pred";
  if (std::is_floating_point_v<T>) return sizeof(T) == 8 ? "f64" : "f32";
  return sizeof(T) == 8 ? "b64" : "b32";
}

template <class Function, class Call = decltype(&Function::operator())>
struct Instance;

/// Computes all 32 lanes and writes the active ones, which lets the compiler vectorize the loop.
/// So the function must be safe on any bits.
template <class Function, class Out, class... In>
struct Instance<Function, Out (Function::*)(In...) const> {
  using Sources = std::array<Reg, sizeof...(In)>;

  // Only the rows are kept, so that most instances fit inside their `Action`.
  [[no_unique_address]] Function function;
  s32 destination;
  std::array<s32, sizeof...(In)> sources;

  Instance(Function function, Reg out, const Sources& in)
      : function(function), destination(out.row) {
    for (std::size_t at = 0; at < in.size(); ++at) sources[at] = in[at].row;
  }

  template <std::size_t... Index>
  [[gnu::always_inline]] Step run(Warp& warp, std::index_sequence<Index...>) const {
    // Copies, so that the compiler can see that the loop does not change them.
    const Function apply = function;
    const std::array<const Row*, sizeof...(In)> rows{warp[{sources[Index]}]...};
    const bool is_whole = warp.active == kAllLanes;
    std::array<Row, kRowsOf<Out>> scratch;
    Row* const result = is_whole ? warp[{destination}] : scratch.data();
#pragma omp simd
    for (u32 lane = 0; lane < kLanes; ++lane)
      set_lane<Out>(result, lane, apply(get_lane<In>(std::get<Index>(rows), lane)...));
    for (u32 word = 0; !is_whole && word < scratch.size(); ++word)
      warp.write_some(Reg{destination}.word(word), scratch[word]);
    return Step::Next;
  }
  FLATIR_AVX2 Step run_avx2(Warp& warp) const {
    return run(warp, std::index_sequence_for<In...>{});
  }

  Step operator()(Warp& warp) const {
    return best_simd() >= Simd::Avx2 ? run_avx2(warp) : run(warp, std::index_sequence_for<In...>{});
  }

  static Instance decode(Decoder& decoder, Function function) {
    return {function, decoder.destination(type_name<Out>()), {decoder.source(type_name<In>())...}};
  }
};

}  // namespace lanewise

/// Emits `destination = function(sources...)`.
template <class Function>
Instruction& compute(Decoder& decoder, Reg destination,
                     typename lanewise::Instance<Function>::Sources sources, Function function) {
  return decoder.emit(lanewise::Instance<Function>{function, destination, sources});
}

/// The same, on the statement's own operands in their order.
template <class Function>
Instruction& compute(Decoder& decoder, Function function) {
  return decoder.emit(lanewise::Instance<Function>::decode(decoder, function));
}

/// Calls `visit` with a value of the unsigned type that holds the PTX type. That is enough where
/// the low bits of a result depend only on the low bits of its operands.
template <class Visit>
void with_width(const Type& type, Visit visit) {
  type.bits == 64 ? visit(u64{}) : visit(u32{});
}

/// Calls `visit` with a value of the C++ type for a PTX integer type of 16 bits or more.
template <class Visit>
void with_integer(const Type& type, Visit visit) {
  switch (type.bits) {
    case 16: return type.is_signed() ? visit(s16{}) : visit(u16{});
    case 64: return type.is_signed() ? visit(s64{}) : visit(u64{});
    default: return type.is_signed() ? visit(s32{}) : visit(u32{});
  }
}

inline constexpr std::string_view kIntegerTypes = "s32 u32 s16 u16 s64 u64";

}  // namespace flatir::sim
