// The table of tensor-core instructions, for the pieces that build layouts from it.

#include <flatir/ir/operators/mma.h>
#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/evaluator.h>

namespace flatir::ir::script {
namespace {

/// A tuple with an (extent, stride, axis) for each digit.
Object digits_of(Arena& arena, std::span<const Layout::Iter> digits) {
  std::vector<Object> triples;
  for (const Layout::Iter& digit : digits) {
    triples.emplace_back(arena.sequence(std::array{
        Object(Wide{digit.extent}), Object(Wide{digit.stride}), Object(Text(digit.axis))}));
  }
  return Object(arena.sequence(triples));
}

Object fragment_of(Arena& arena, const MmaFragment& fragment) {
  return Object(arena.mapping(std::to_array<Entry>({{"rows", digits_of(arena, fragment.rows)},
                                                    {"columns", digits_of(arena, fragment.columns)},
                                                    {"size", Object(Wide{fragment.elements()})}})));
}

/// The shape and the fragments of the first instruction that multiplies a dtype.
template <MmaFamily Family>
Result<Object> first_atom(Evaluator& script, const Arguments& args) {
  const DType dtype = TRY(script.convert.dtype(args[0]));
  for (const MmaAtom& atom : mma_atoms()) {
    if (atom.family != Family || atom.input(dtype) == nullptr) continue;
    Arena& arena = script.arena;
    return Object(arena.mapping(std::to_array<Entry>({{"m", Object(Wide{atom.shape.m})},
                                                      {"n", Object(Wide{atom.shape.n})},
                                                      {"k", Object(Wide{atom.shape.k})},
                                                      {"a", fragment_of(arena, atom.a)},
                                                      {"b", fragment_of(arena, atom.b)},
                                                      {"c", fragment_of(arena, atom.c)}})));
  }
  return error(Code::Type, "these tensor cores have no instruction that multiplies {}",
               to_string(dtype));
}

}  // namespace

std::vector<Builtin> mma_builtins() {
  return {{"T._mma_sync_atom", "dtype", first_atom<MmaFamily::Sync>},
          {"T._wgmma_atom", "dtype", first_atom<MmaFamily::Wgmma>}};
}

}  // namespace flatir::ir::script
