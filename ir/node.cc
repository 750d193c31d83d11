// Reads the shape of each node kind out of the schema, so that it is stated nowhere else.

#include <flatir/ir/node.h>
#include <flatir/ir/views.h>
#include <flatir/schema/tree_generated.h>

#include <array>
#include <bit>

namespace flatir::ir {
namespace {

template <class Ours, class Theirs>
constexpr bool agree(Ours ours, Theirs theirs) {
  return static_cast<int>(ours) == static_cast<int>(theirs);
}

static_assert(std::endian::native == std::endian::little, "views read FlatBuffers scalars as is");
static_assert(agree(kLastKind, fb::Kind::MAX), "each kind of the schema needs its place in node.h");
static_assert(agree(kScalars.back().kind, fb::ScalarKind::MAX),
              "each scalar of the schema needs its row in dtype.h");
static_assert(agree(MemoryScope::Tmem, fb::MemoryScope::MAX));
static_assert(agree(BinaryOp::Or, fb::BinaryOp::MAX));
static_assert(agree(UnaryOp::BitwiseNot, fb::UnaryOp::MAX));
static_assert(agree(ForKind::Unrolled, fb::ForKind::MAX));

Kinds kinds_behind(flatbuffers::TypeFunction id) {
  if (id == fb::TypeIdTypeTable) return Type::kKinds;
  if (id == fb::LayoutIdTypeTable) return LayoutNode::kKinds;
  if (id == fb::IterIdTypeTable) return Iter::kKinds;
  if (id == fb::DefinitionIdTypeTable) return Var::kKinds;
  if (id == fb::StringImmIdTypeTable) return StringImm::kKinds;
  if (id == fb::DictIdTypeTable) return Dict::kKinds;
  if (id == fb::StmtIdTypeTable) return Stmt::kKinds - SeqStmt::kKinds;
  if (id == fb::SeqStmtIdTypeTable) return SeqStmt::kKinds;
  return Expr::kKinds;
}

FieldInfo describe_field(const flatbuffers::TypeTable& table, std::size_t position) {
  using enum FieldInfo::Shape;
  const flatbuffers::TypeCode code = table.type_codes[position];
  const std::string_view name = table.names[position];
  const auto named = code.sequence_ref >= 0 ? table.type_refs[code.sequence_ref] : nullptr;
  switch (code.base_type) {
    case flatbuffers::ET_SEQUENCE:
      return {name, code.is_repeating != 0 ? Children : Child, kinds_behind(named),
              named == fb::DefinitionIdTypeTable};
    case flatbuffers::ET_STRING: return {name, Text};
    case flatbuffers::ET_UINT:
      if (named == nullptr) return {name, Word};
      return {
          .name = name, .shape = Word, .max = static_cast<std::uint32_t>(named()->num_elems - 1)};
    default: return {name, Bits};
  }
}

}  // namespace

std::string_view to_string(Kind kind) { return fb::EnumNameKind(static_cast<fb::Kind>(kind)); }

const std::span<const FieldInfo>* detail::describe_kinds() {
  constexpr std::size_t kKinds = static_cast<std::size_t>(fb::Kind::MAX) + 1;
  static const auto kinds = [] {
    static std::array<std::vector<FieldInfo>, kKinds> fields;
    std::array<std::span<const FieldInfo>, kKinds> spans;
    for (std::size_t kind = 1; kind < kKinds; ++kind) {
      const flatbuffers::TypeTable& table = *fb::KindTypeTable()->type_refs[kind - 1]();
      for (std::size_t position = 0; position < table.num_elems; ++position)
        fields[kind].push_back(describe_field(table, position));
      spans[kind] = fields[kind];
    }
    return spans;
  }();
  return kinds.data();
}

}  // namespace flatir::ir
