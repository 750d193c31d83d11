#pragma once

// Internal: encodes nodes as FlatBuffers tables.

#include <flatir/ir/module.h>
#include <flatir/ir/storage/slots.h>

#include <array>
#include <memory>

namespace flatir::ir {

struct Tree::Storage {
  Bytes bytes;
  Nodes nodes;
};

/// Fills in the depth, expansion and closedness of the last entry, from its children.
void measure_last(Nodes& nodes);
/// Whether a measured node is within kMaxDepth and kMaxExpansion.
[[nodiscard]] inline bool is_within_limits(Node node) {
  return node.entry().depth <= kMaxDepth && node.entry().expansion <= kMaxExpansion;
}
/// The error for a node that exceeds those limits.
[[nodiscard]] Diagnostic limit_exceeded(Node node);

/// Appends tables front to back, so that they can be read while more are written. FlatBuffers'
/// own builder writes back to front and searches for a vtable each time, at several times the cost.
class NodeWriter {
 public:
  NodeWriter() = default;
  NodeWriter(const NodeWriter&) = delete;
  NodeWriter& operator=(const NodeWriter&) = delete;
  ~NodeWriter() = default;

  [[nodiscard]] Nodes& nodes() { return nodes_; }
  /// For an empty writer: takes a copy of each node of the tree, under the same id.
  void start_from(const Tree& tree);
  Node append(Kind kind, std::uint32_t type, const Slots& slots, FileSpan place);
  /// Its number in a `FileSpan`. A new name is added to the table.
  std::uint32_t imported_file(std::string_view name);
  /// Makes room for about this many nodes in all.
  void expect(std::size_t count);

  struct Compacted {
    Tree tree;
    /// The ids of those of its nodes that are no plain copy of one of the first `old` nodes.
    std::vector<std::uint32_t> new_nodes;
  };
  /// The tree of what `root` reaches, in canonical order, with a node that has several users
  /// copied for each. It is not verified.
  static Compacted compact(Node root, bool keep_locations, std::size_t old = 0);

 private:
  class Compactor;

  /// Leaves the new entry unmeasured.
  void encode(Kind kind, std::uint32_t type, const Slots& slots, FileSpan place);
  void reserve(std::size_t capacity);
  unsigned char* extend(std::size_t size);
  void pad();
  std::uint32_t add_vtable(unsigned present, std::uint32_t field_bytes);
  std::uint32_t vtable(unsigned present, std::uint32_t field_bytes);
  Tree seal(bool keep_locations);

  Nodes nodes_;
  std::vector<Span> spans_;
  /// Ends at the last node from an imported file, so that most trees pay nothing for it.
  std::vector<std::uint32_t> file_ids_;
  /// The last is current. The outgrown ones stay, so that text and lists read earlier stay valid.
  std::vector<std::unique_ptr<unsigned char[]>> buffers_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  /// All fields are words, so the set of those present decides a vtable. Index 256 is for 64 bits.
  std::array<std::optional<std::uint32_t>, 257> vtables_;
};

}  // namespace flatir::ir
