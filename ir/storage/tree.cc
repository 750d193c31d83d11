// From untrusted bytes to nodes that are safe to read. The verifier then checks their meaning.

#include <flatir/ir/storage/writer.h>
#include <flatir/ir/verify/verifier.h>
#include <flatir/schema/tree_generated.h>

#include <algorithm>

namespace flatir::ir {
namespace {

bool is_aligned(const void* address, std::size_t alignment) {
  return reinterpret_cast<std::uintptr_t>(address) % alignment == 0;
}

/// FlatBuffers' own check. It is made of many small functions, which run several times a node.
[[gnu::flatten]] bool holds_tree(const Bytes& bytes) {
  const auto max_tables = static_cast<flatbuffers::uoffset_t>(bytes.size());
  flatbuffers::Verifier flatbuffer(bytes.data(), bytes.size(), /*_max_depth=*/8, max_tables);
  return bytes.size() >= 8 && flatbuffer.VerifyBuffer<fb::Tree>(nullptr);
}

Diagnostic damaged(std::size_t id, std::string_view problem) {
  return error(Code::DamagedFile, "node {} {}", id, problem);
}

/// Many tables may point at one long vector, so lists are charged against the buffer's size.
Result<> check_fields(Node node, std::int64_t& words_left) {
  using enum FieldInfo::Shape;
  int position = 0;
  for (const FieldInfo& field : fields_of(node.kind())) {
    bool valid = true;
    if (field.shape == Word) {
      valid = node.word(position) <= field.max;
    } else if (field.shape == Child) {
      valid = !node.has(position) || node.word(position) < node.id();
    } else if (field.shape == Children) {
      const List<Node> children = node.children(position);
      words_left -= static_cast<std::int64_t>(children.size());
      if (words_left < 0) return damaged(node.id(), "shares a list with other nodes");
      for (const Node child : children) valid = valid && child.id() < node.id();
    }
    if (!valid) return damaged(node.id(), fmt::format("has an invalid `{}`", field.name));
    ++position;
  }
  return {};
}

Result<> index_nodes(const fb::Tree& tree, std::size_t bytes, Nodes& nodes) {
  auto words_left = static_cast<std::int64_t>(bytes / 4);
  nodes.entries.reserve(tree.nodes()->size());
  for (const fb::Node* stored : *tree.nodes()) {
    const auto id = static_cast<std::uint32_t>(nodes.entries.size());
    // FlatBuffers passes a union member that it does not know.
    if (stored->kind_type() == fb::Kind::NONE || stored->kind_type() > fb::Kind::MAX) {
      return damaged(id, "is of an unknown kind");
    }
    const auto kind = static_cast<Kind>(stored->kind_type());
    const fb::TypeId* type = stored->ty();
    const bool typed = type != nullptr && type->index() < id &&
                       Type::kKinds.contains(nodes.entries[type->index()].kind);
    if (Expr::kKinds.contains(kind) ? !typed : type != nullptr) {
      return damaged(id, "has an invalid `ty`");
    }
    const auto table = static_cast<const unsigned char*>(stored->kind()) - nodes.bytes;
    nodes.entries.push_back({.table = static_cast<std::uint32_t>(table),
                             .type = typed ? type->index() : Nodes::kNone,
                             .kind = kind});
    TRY(check_fields({&nodes, id}, words_left));
    measure_last(nodes);
    if (!is_within_limits({&nodes, id})) return limit_exceeded({&nodes, id});
  }
  return {};
}

/// For nodes that have their spans already.
Result<> read_imported_files(const fb::Tree& tree, std::size_t bytes, Nodes& nodes) {
  if (tree.imported_files() == nullptr && tree.file_ids() == nullptr) return {};
  const auto mismatch = [] {
    return error(Code::DamagedFile, "its table of source files does not match its nodes");
  };
  if (tree.imported_files() == nullptr || tree.file_ids() == nullptr) return mismatch();
  std::size_t claimed = 0;
  for (const flatbuffers::String* name : *tree.imported_files()) {
    claimed += name->size();
    if (claimed > bytes) return error(Code::DamagedFile, "the names of its source files overlap");
    nodes.imported_files.push_back(name->str());
  }
  nodes.file_ids = {tree.file_ids()->data(), tree.file_ids()->size()};
  const auto is_listed = [&](std::uint32_t id) { return id <= nodes.imported_files.size(); };
  if (nodes.imported_files.empty() || nodes.spans.empty() ||
      nodes.file_ids.size() != nodes.spans.size() ||
      !std::ranges::all_of(nodes.file_ids, is_listed)) {
    return mismatch();
  }
  return {};
}

}  // namespace

Result<Tree> Tree::verified(Bytes bytes, const Registry& operators) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    return error(Code::Limit, "a function is larger than the limit of 2 GiB");
  }
  // Other writers need not align a nested buffer.
  if (!is_aligned(bytes.data(), 8)) bytes = Bytes::copy_of(bytes.view());
  if (!holds_tree(bytes)) return error(Code::DamagedFile, "its bytes are not a valid tree");

  const auto& stored = *flatbuffers::GetRoot<fb::Tree>(bytes.data());
  auto storage = std::make_shared<Storage>(Storage{bytes, {.bytes = bytes.data()}});
  if (stored.nodes()->size() == 0) return error(Code::DamagedFile, "its tree has no nodes");
  if (const auto* spans = stored.spans(); spans != nullptr && spans->size() != 0) {
    if (spans->size() != stored.nodes()->size() || !is_aligned(spans->Data(), alignof(Span))) {
      return error(Code::DamagedFile, "its locations do not match its nodes");
    }
    storage->nodes.spans = {reinterpret_cast<const Span*>(spans->Data()), spans->size()};
    if (stored.file() != nullptr) storage->nodes.file = stored.file()->str();
  }
  TRY(read_imported_files(stored, bytes.size(), storage->nodes));
  TRY(index_nodes(stored, bytes.size(), storage->nodes));

  Tree tree(std::move(storage));
  TRY(verify(tree, operators));
  return tree;
}

const Bytes& Tree::bytes() const { return storage_->bytes; }

const Nodes& Tree::nodes() const { return storage_->nodes; }

Tree Tree::stripped() const {
  return nodes().spans.empty() ? *this : NodeWriter::compact(root(), /*keep_locations=*/false).tree;
}

}  // namespace flatir::ir
