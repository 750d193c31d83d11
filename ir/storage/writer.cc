#include <flatir/ir/storage/writer.h>
#include <flatir/schema/tree_generated.h>

#include <algorithm>
#include <bit>

namespace flatir::ir {
namespace {

constexpr std::uint32_t kWord = 4;

/// The size of the `Node` table that stands right before a node's own.
std::uint32_t wrapper_bytes(std::uint32_t type) { return (type == Nodes::kNone ? 3 : 4) * kWord; }

/// Of a string or a vector: with its length, and for text a terminator and padding.
std::uint32_t payload_bytes(const Slot& slot) {
  return kWord + (slot.form == Slot::Form::Text ? (slot.number / kWord + 1) * kWord : slot.number);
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

void NodeWriter::encode(Kind kind, std::uint32_t type, const Slots& slots, FileSpan place) {
  unsigned present = 0;
  std::uint32_t field_bytes = kWord;
  std::uint32_t table_bytes = kWord;
  std::uint32_t payloads = 0;
  for (const Slot& slot : slots) {
    if (slot.form == Slot::Form::Absent) continue;
    if (slot.form == Slot::Form::Bits) field_bytes = 2 * kWord;
    if (slot.is_outside()) payloads += payload_bytes(slot);
    present |= 1U << (&slot - slots.begin());
    table_bytes += field_bytes;
  }
  const std::uint32_t own_vtable = vtable(present, field_bytes);
  const std::uint32_t wrapper_vtable = vtable(type == Nodes::kNone ? 0b011 : 0b111, kWord);
  if (field_bytes != kWord && (size_ + wrapper_bytes(type) + kWord) % 8 != 0) pad();

  const auto wrapper = static_cast<std::uint32_t>(size_);
  const std::uint32_t table = wrapper + wrapper_bytes(type);
  unsigned char* next = extend(wrapper_bytes(type) + table_bytes + payloads);
  next = store(next, wrapper - wrapper_vtable);
  next = store(next, static_cast<std::uint32_t>(kind));
  next = store(next, wrapper_bytes(type) - (2 * kWord));
  if (type != Nodes::kNone) next = store(next, type);

  unsigned char* outside = next + table_bytes;
  next = store(next, table - own_vtable);
  for (const Slot& slot : slots) {
    if (slot.form == Slot::Form::Word) {
      next = store(next, static_cast<std::uint32_t>(slot.number));
    } else if (slot.form == Slot::Form::Bits) {
      next = store(next, slot.number);
    } else if (slot.is_outside()) {
      const bool text = slot.form == Slot::Form::Text;
      next = store(next, static_cast<std::uint32_t>(outside - next));
      store(outside, static_cast<std::uint32_t>(text ? slot.number : slot.number / kWord));
      store(outside + payload_bytes(slot) - kWord, std::uint32_t{0});
      std::memcpy(outside + kWord, slot.data, slot.number);
      outside += payload_bytes(slot);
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

[[gnu::noinline]] std::uint32_t NodeWriter::imported_file(std::string_view name) {
  std::vector<std::string>& files = nodes_.imported_files;
  const std::size_t position = std::ranges::find(files, name) - files.begin();
  if (position == files.size()) files.emplace_back(name);
  return position + 1;
}

void NodeWriter::start_from(const Tree& tree) {
  const Nodes& original = tree.nodes();
  const std::size_t bytes = tree.bytes().data() + tree.bytes().size() - original.bytes;
  expect(tree.size() * 5 / 4);
  std::copy_n(original.bytes, bytes, extend((bytes + 7) / 8 * 8));
  nodes_.entries.assign(original.entries.begin(), original.entries.end());
  spans_.assign(original.spans.begin(), original.spans.end());
  spans_.resize(tree.size());
  file_ids_.assign(original.file_ids.begin(), original.file_ids.end());
  nodes_.spans = spans_;
  nodes_.file_ids = file_ids_;
  nodes_.file = original.file;
  nodes_.imported_files = original.imported_files;
}

Node NodeWriter::append(Kind kind, std::uint32_t type, const Slots& slots, FileSpan place) {
  encode(kind, type, slots, place);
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
  Compactor(const Nodes& in, std::size_t old, NodeWriter& out)
      : out_(out), old_(old), copies_(in.entries.size(), Nodes::kNone), defined_(copies_.size()) {}

  std::uint32_t copy(Node node) {
    return copies_[node.id()] != Nodes::kNone ? copies_[node.id()] : write(node);
  }

  std::vector<std::uint32_t> new_nodes;

 private:
  /// Every pass ends here, once for each node, and most of the steps are smaller than a call.
  [[gnu::flatten, gnu::noinline]] std::uint32_t write(Node node) {
    const Slots slots(node, lists_, [&](Node child, const FieldInfo& field) {
      if (field.defines) define(child);
      return copy(child);
    });
    const std::uint32_t type = node.is<Expr>() ? copy(node.to<Expr>().type()) : Nodes::kNone;
    const auto id = static_cast<std::uint32_t>(out_.nodes_.entries.size());
    // The copy lists only the files that it uses, in the order of their first use.
    FileSpan place = node.file_span();
    if (place.file != 0)
      place.file = out_.imported_file(node.nodes().imported_files[place.file - 1]);
    out_.encode(node.kind(), type, slots, place);
    if (node.id() >= old_) new_nodes.push_back(id);
    // A copy has the depth and the expansion of its original.
    Nodes::Entry& entry = out_.nodes_.entries.back();
    entry = {entry.table,        type,        node.entry().expansion,
             node.entry().depth, node.kind(), node.entry().closed};
    if (node.is<Var>() || (kShareable.contains(node.kind()) && node.entry().closed)) {
      copies_[node.id()] = id;
    }
    return id;
  }

  /// A variable is defined a second time if its statement was emitted twice. That copy gets its
  /// own, so from there on an old node may refer to other nodes than it did.
  void define(Node var) {
    if (defined_[var.id()]) {
      copies_[var.id()] = Nodes::kNone;
      old_ = 0;
    }
    defined_[var.id()] = true;
  }

  NodeWriter& out_;
  std::size_t old_;
  std::vector<std::uint32_t> copies_;
  std::vector<bool> defined_;
  std::pmr::monotonic_buffer_resource lists_;
};

NodeWriter::Compacted NodeWriter::compact(Node root, bool keep_locations, std::size_t old) {
  NodeWriter out;
  out.nodes_.file = root.nodes().file;
  out.expect(root.nodes().entries.size());
  Compactor compactor(root.nodes(), old, out);
  compactor.copy(root);
  return {out.seal(keep_locations), std::move(compactor.new_nodes)};
}

}  // namespace flatir::ir
