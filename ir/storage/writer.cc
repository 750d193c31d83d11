#include <flatir/ir/storage/writer.h>
#include <flatir/schema/tree_generated.h>

#include <algorithm>
#include <bit>

namespace flatir::ir {
namespace {

using Ids = std::vector<std::uint32_t>;

constexpr std::uint32_t kWord = 4;

/// The size of the `Node` table that stands right before a node's own.
std::uint32_t wrapper_bytes(std::uint32_t type) { return (type == Nodes::kNone ? 3 : 4) * kWord; }

/// What a string or a vector holds.
std::string_view payload(const Field& field) {
  if (const auto* ids = std::get_if<Ids>(&field)) {
    return {reinterpret_cast<const char*>(ids->data()), ids->size() * kWord};
  }
  const auto* text = std::get_if<std::string_view>(&field);
  return text != nullptr ? *text : std::string_view();
}

/// With its length, and for text a terminator and padding. An empty one is left out.
std::uint32_t payload_bytes(const Field& field) {
  const std::size_t size = payload(field).size();
  const bool text = std::holds_alternative<std::string_view>(field);
  return size == 0 ? 0 : kWord + (text ? (size / kWord + 1) * kWord : size);
}

unsigned char* store(unsigned char* address, auto scalar) {
  std::memcpy(address, &scalar, sizeof scalar);
  return address + sizeof scalar;
}

}  // namespace

void measure_last(Nodes& nodes) {
  const Node node(&nodes, nodes.entries.size() - 1);
  Nodes::Entry& entry = nodes.entries.back();
  std::uint64_t expansion = 1;
  int depth = 0;
  bool closed = entry.kind != Kind::Var;
  const auto include = [&](const Nodes::Entry& part) {
    expansion += part.expansion;
    depth = std::max<int>(depth, part.depth);
    closed = closed && part.closed;
  };

  if (entry.type != Nodes::kNone) include(nodes.entries[entry.type]);
  int position = 0;
  for (const FieldInfo& field : fields_of(entry.kind)) {
    if (field.shape == FieldInfo::Shape::Child) {
      if (const std::optional<Node> child = node.optional_child(position)) include(child->entry());
    } else if (field.shape == FieldInfo::Shape::Children) {
      for (const Node child : node.children(position)) include(child.entry());
    } else if (field.shape == FieldInfo::Shape::Text) {
      expansion += node.text(position).size() / 16;
    }
    ++position;
  }
  entry.expansion = std::min<std::uint64_t>(expansion, kMaxExpansion + 1);
  entry.depth = std::min(depth, kMaxDepth) + 1;
  entry.closed = closed;
}

Diagnostic limit_exceeded(Node node) {
  if (node.entry().depth > kMaxDepth) {
    return error(Code::Limit, "nesting is deeper than the limit of {} levels", kMaxDepth)
        .at(node.location())
        .help("bind parts of a long expression to names");
  }
  return error(Code::Limit, "this expands to more than the limit of {} nodes", kMaxExpansion)
      .at(node.location())
      .help("an alias is copied at each use, and a bound name is not");
}

[[gnu::noinline]] void NodeWriter::reserve(std::size_t capacity) {
  capacity_ = capacity;
  buffers_.push_back(std::make_unique_for_overwrite<unsigned char[]>(capacity_));
  std::copy_n(nodes_.bytes, size_, buffers_.back().get());
  nodes_.bytes = buffers_.back().get();
}

void NodeWriter::expect(std::size_t count) {
  constexpr std::size_t kBytesPerNode = 36;
  if (count <= spans_.capacity()) return;
  nodes_.entries.reserve(count);
  spans_.reserve(count);
  nodes_.spans = spans_;
  if (count * kBytesPerNode > capacity_) reserve(count * kBytesPerNode);
}

unsigned char* NodeWriter::extend(std::size_t size) {
  if (size_ + size > capacity_) reserve(std::max<std::size_t>(2 * (size_ + size), 1 << 15));
  size_ += size;
  return buffers_.back().get() + size_ - size;
}

void NodeWriter::pad() { store(extend(kWord), std::uint32_t{0}); }

[[gnu::noinline]] std::uint32_t NodeWriter::add_vtable(unsigned present,
                                                       std::uint32_t field_bytes) {
  const auto slots = static_cast<std::uint32_t>(std::bit_width(present));
  std::array<std::uint16_t, 10> table{static_cast<std::uint16_t>(kWord + (2 * slots)), kWord};
  for (std::uint32_t slot = 0; slot < slots; ++slot) {
    if ((present >> slot & 1) == 0) continue;
    table[2 + slot] = table[1];
    table[1] += field_bytes;
  }
  const std::uint32_t padded = kWord + ((slots + 1) / 2 * kWord);
  std::memcpy(extend(padded), table.data(), padded);
  return size_ - padded;
}

std::uint32_t NodeWriter::vtable(unsigned present, std::uint32_t field_bytes) {
  std::optional<std::uint32_t>& known = vtables_[field_bytes == kWord ? present : 256];
  if (!known) known = add_vtable(present, field_bytes);
  return *known;
}

void NodeWriter::encode(Kind kind, std::uint32_t type, std::span<const Field> fields,
                        FileSpan place) {
  const auto* bits = fields.empty() ? nullptr : std::get_if<std::uint64_t>(fields.data());
  const std::uint32_t field_bytes = bits != nullptr ? 2 * kWord : kWord;
  unsigned present = 0;
  std::uint32_t table_bytes = kWord;
  std::uint32_t payloads = 0;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const bool is_inline = bits != nullptr || std::holds_alternative<std::uint32_t>(fields[i]);
    const std::uint32_t outside = is_inline ? 0 : payload_bytes(fields[i]);
    if (!is_inline && outside == 0) continue;
    present |= 1U << i;
    table_bytes += field_bytes;
    payloads += outside;
  }
  const std::uint32_t own_vtable = vtable(present, field_bytes);
  const std::uint32_t wrapper_vtable = vtable(type == Nodes::kNone ? 0b011 : 0b111, kWord);
  if (bits != nullptr && (size_ + wrapper_bytes(type) + kWord) % 8 != 0) pad();

  const auto wrapper = static_cast<std::uint32_t>(size_);
  const std::uint32_t table = wrapper + wrapper_bytes(type);
  unsigned char* next = extend(wrapper_bytes(type) + table_bytes + payloads);
  next = store(next, wrapper - wrapper_vtable);
  next = store(next, static_cast<std::uint32_t>(kind));
  next = store(next, wrapper_bytes(type) - (2 * kWord));
  if (type != Nodes::kNone) next = store(next, type);

  unsigned char* outside = next + table_bytes;
  next = store(next, table - own_vtable);
  if (bits != nullptr) store(next, *bits);
  for (const Field& field : fields) {
    if (const auto* word = std::get_if<std::uint32_t>(&field)) {
      next = store(next, *word);
    } else if (const std::string_view data = payload(field); !data.empty()) {
      const bool text = std::holds_alternative<std::string_view>(field);
      next = store(next, static_cast<std::uint32_t>(outside - next));
      store(outside, static_cast<std::uint32_t>(text ? data.size() : data.size() / kWord));
      store(outside + payload_bytes(field) - kWord, std::uint32_t{0});
      std::memcpy(outside + kWord, data.data(), data.size());
      outside += payload_bytes(field);
    }
  }

  nodes_.entries.push_back({.table = table, .type = type, .kind = kind});
  spans_.push_back(place.span);
  if (place.file != 0 && place.span) {
    file_ids_.resize(spans_.size());
    file_ids_.back() = place.file;
    nodes_.file_ids = file_ids_;
  }
}

std::uint32_t NodeWriter::imported_file(std::string_view name) {
  std::vector<std::string>& files = nodes_.imported_files;
  const std::size_t position = std::ranges::find(files, name) - files.begin();
  if (position == files.size()) files.emplace_back(name);
  return position + 1;
}

Node NodeWriter::append(Kind kind, std::uint32_t type, std::span<const Field> fields,
                        FileSpan place) {
  encode(kind, type, fields, place);
  nodes_.spans = spans_;
  measure_last(nodes_);
  return {&nodes_, static_cast<std::uint32_t>(nodes_.entries.size() - 1)};
}

Tree NodeWriter::seal(bool keep_locations) {
  if (size_ % 8 != 0) pad();
  const std::size_t count = nodes_.entries.size();
  flatbuffers::FlatBufferBuilder out(size_ + (count * (kWord + sizeof(Span))) + 256);
  out.Align(8);
  out.PushBytes(nodes_.bytes, size_);

  std::vector<flatbuffers::Offset<fb::Node>> offsets;
  offsets.reserve(count);
  for (const Nodes::Entry& entry : nodes_.entries) {
    offsets.emplace_back(size_ - (entry.table - wrapper_bytes(entry.type)));
  }
  const auto nodes = out.CreateVector(offsets);
  const bool located = keep_locations && std::ranges::any_of(spans_, &Span::line);
  if (located) {
    static_assert(sizeof(Span) == sizeof(fb::Span));
    const auto spans = out.CreateVectorOfStructs(reinterpret_cast<fb::Span*>(spans_.data()), count);
    const auto file = out.CreateString(nodes_.file);
    const bool imports = !file_ids_.empty();
    if (imports) file_ids_.resize(count);
    const auto imported = imports ? out.CreateVectorOfStrings(nodes_.imported_files) : 0;
    const auto file_ids = imports ? out.CreateVector(file_ids_) : 0;
    out.Finish(fb::CreateTree(out, nodes, file, spans, imported, file_ids));
  } else {
    out.Finish(fb::CreateTree(out, nodes));
  }

  const auto buffer = std::make_shared<flatbuffers::DetachedBuffer>(out.Release());
  auto storage = std::make_shared<Tree::Storage>();
  storage->bytes = {buffer, {reinterpret_cast<const char*>(buffer->data()), buffer->size()}};
  storage->nodes = {buffer->data() + buffer->size() - size_, std::move(nodes_.entries)};
  if (located) {
    const auto& stored = *flatbuffers::GetRoot<fb::Tree>(buffer->data());
    storage->nodes.spans = {reinterpret_cast<const Span*>(stored.spans()->Data()), count};
    storage->nodes.file = std::move(nodes_.file);
    if (stored.file_ids() != nullptr) storage->nodes.file_ids = {stored.file_ids()->data(), count};
    storage->nodes.imported_files = std::move(nodes_.imported_files);
  }
  return Tree(std::move(storage));
}

class NodeWriter::Compactor {
 public:
  Compactor(const Nodes& in, NodeWriter& out)
      : out_(out), copies_(in.entries.size(), Nodes::kNone), defined_(in.entries.size()) {}

  std::uint32_t copy(Node node) {
    if (copies_[node.id()] != Nodes::kNone) return copies_[node.id()];
    const Fields fields = map_fields(node, [&](Node child, const FieldInfo& field) {
      // Defined a second time: its statement was emitted twice, and this copy gets its own.
      if (field.defines && defined_[child.id()]) copies_[child.id()] = Nodes::kNone;
      if (field.defines) defined_[child.id()] = true;
      return copy(child);
    });
    const std::uint32_t type = node.is<Expr>() ? copy(node.to<Expr>().type()) : Nodes::kNone;
    const auto id = static_cast<std::uint32_t>(out_.nodes_.entries.size());
    // The copy lists only the files that it uses, in the order of their first use.
    FileSpan place = node.file_span();
    if (place.file != 0)
      place.file = out_.imported_file(node.nodes().imported_files[place.file - 1]);
    out_.encode(node.kind(), type, fields, place);
    // A copy has the depth and the expansion of its original.
    Nodes::Entry& entry = out_.nodes_.entries.back();
    entry = {entry.table,        type,        node.entry().expansion,
             node.entry().depth, node.kind(), node.entry().closed};
    if (node.is<Var>() || (kShareable.contains(node.kind()) && node.entry().closed)) {
      copies_[node.id()] = id;
    }
    return id;
  }

 private:
  NodeWriter& out_;
  std::vector<std::uint32_t> copies_;
  std::vector<bool> defined_;
};

Tree NodeWriter::compact(Node root, bool keep_locations) {
  NodeWriter out;
  out.nodes_.file = root.nodes().file;
  out.expect(root.nodes().entries.size());
  Compactor(root.nodes(), out).copy(root);
  return out.seal(keep_locations);
}

}  // namespace flatir::ir
