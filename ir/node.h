#pragma once

// Nodes without regard to their kind: what copying, comparing and walking need.
// <flatir/ir/views.h> has a typed view for each kind.

#include <flatir/support/diagnostic.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace flatir::ir {

class Builder;

/// The deepest nesting of nodes. It bounds every recursive traversal.
inline constexpr int kMaxDepth = 1000;
/// The most nodes in a tree when everything shared is counted at each use, and every 16 bytes of
/// text count as one. It bounds the work of printing, and what aliases and unrolling may expand to.
inline constexpr std::uint32_t kMaxExpansion = 1U << 25;

/// The members of the schema's union, in its order.
enum class Kind : std::uint8_t {
  // clang-format off
  PrimType = 1, PtrType, TensorType, TupleType, FuncType, OpaqueType,
  Iter, TileLayout, ComposeLayout,
  IntImm, FloatImm, StringImm, TypeImm, Op, GlobalVar, Var,
  Binary, Unary, Cast, Select, Let, Ramp, Broadcast, Shuffle,
  TensorLoad, TensorRegion, Call, Tuple, TupleGetItem, Dict, Lambda,
  SeqStmt, Bind, TensorStore, Evaluate, For, While, If, Break, Continue,
  AssertStmt, Return, RegionStmt,
  FunctionDef,
  // clang-format on
};

inline constexpr Kind kLastKind = Kind::FunctionDef;

/// What part a node plays. Every kind is in exactly one category.
enum class Category : std::uint8_t {
  Type,
  Iter,
  Layout,
  // These three are the expressions.
  Constant,
  Variable,
  Operation,
  Statement,
  Function,
};

[[nodiscard]] constexpr Category category_of(Kind kind) {
  using enum Kind;
  switch (kind) {
      // clang-format off
    case PrimType: case PtrType: case TensorType: case TupleType: case FuncType: case OpaqueType:
      return Category::Type;
    case Iter:
      return Category::Iter;
    case TileLayout: case ComposeLayout:
      return Category::Layout;
    case IntImm: case FloatImm: case StringImm: case TypeImm: case Op: case GlobalVar:
      return Category::Constant;
    case Var:
      return Category::Variable;
    case Binary: case Unary: case Cast: case Select: case Let: case Ramp: case Broadcast:
    case Shuffle: case TensorLoad: case TensorRegion: case Call: case Tuple: case TupleGetItem:
    case Dict: case Lambda:
      return Category::Operation;
    case SeqStmt: case Bind: case TensorStore: case Evaluate: case For: case While: case If:
    case Break: case Continue: case AssertStmt: case Return: case RegionStmt:
      return Category::Statement;
    case FunctionDef:
      break;
      // clang-format on
  }
  return Category::Function;
}

/// A set of kinds. `Kinds{kind}` holds one, and `Kinds{first, last}` also those between the two.
struct Kinds {
  /// The lowest and the highest member.
  Kind first;
  Kind last = first;
  /// One bit for each kind.
  std::uint64_t members = (bit(last) << 1) - bit(first);

  [[nodiscard]] constexpr bool contains(Kind kind) const { return (members & bit(kind)) != 0; }
  [[nodiscard]] constexpr bool contains(Kinds kinds) const { return (*this | kinds) == *this; }

  friend constexpr Kinds operator|(Kinds a, Kinds b) { return of(a.members | b.members); }
  friend constexpr Kinds operator-(Kinds a, Kinds b) { return of(a.members & ~b.members); }
  friend constexpr bool operator==(Kinds, Kinds) = default;

  [[nodiscard]] static constexpr Kinds in(Category category) {
    std::uint64_t found = 0;
    for (int number = 1; number <= static_cast<int>(kLastKind); ++number) {
      if (const auto kind = static_cast<Kind>(number); category_of(kind) == category)
        found |= bit(kind);
    }
    return of(found);
  }

 private:
  static_assert(static_cast<int>(kLastKind) < 64, "`members` needs another word");

  static constexpr std::uint64_t bit(Kind kind) {
    return std::uint64_t{1} << static_cast<int>(kind);
  }
  static constexpr Kinds of(std::uint64_t members) {
    return {static_cast<Kind>(std::countr_zero(members)),
            static_cast<Kind>(63 - std::countl_zero(members)), members};
  }
};

/// The kinds that may have many users. Any other node has exactly one.
inline constexpr Kinds kShareable = Kinds::in(Category::Type) | Kinds::in(Category::Iter) |
                                    Kinds::in(Category::Layout) | Kinds::in(Category::Constant) |
                                    Kinds::in(Category::Variable);

/// One field of a node kind, as the schema declares it.
struct FieldInfo {
  enum class Shape : std::uint8_t { Child, Children, Word, Bits, Text };

  std::string_view name;
  Shape shape;
  /// What a child may be.
  Kinds kinds{};
  /// Whether the children are variables that this node defines.
  bool defines = false;
  /// The largest value of a word, which is lower for an enum.
  std::uint32_t max = UINT32_MAX;
};

[[nodiscard]] std::string_view to_string(Kind kind);

namespace detail {
/// The fields of every kind, by its number.
[[nodiscard]] const std::span<const FieldInfo>* describe_kinds();
}  // namespace detail

[[nodiscard]] inline std::span<const FieldInfo> fields_of(Kind kind) {
  static const auto* const kinds = detail::describe_kinds();
  return kinds[static_cast<std::size_t>(kind)];
}

/// Where a node came from. `file` is 0 for the tree's own script, and n for its nth imported one.
struct FileSpan {
  Span span;
  std::uint32_t file = 0;
};

/// The nodes of one tree, finished or being built: FlatBuffers tables and an index to them.
struct Nodes {
  static constexpr std::uint32_t kNone = UINT32_MAX;

  struct Entry {
    /// Where the node's own table is, from `bytes`.
    std::uint32_t table;
    std::uint32_t type;
    /// As kMaxExpansion counts.
    std::uint32_t expansion;
    std::uint16_t depth;
    Kind kind;
    /// Whether there is no variable in it.
    bool closed;
  };

  const unsigned char* bytes = nullptr;
  std::vector<Entry> entries;
  std::span<const Span> spans;
  /// The script that was read. `Node::location` says which file a node is from.
  std::string file;
  /// Set while the tree is being built, so that `a + b` knows where to put its node.
  Builder* builder = nullptr;
  std::vector<std::string> imported_files;
  /// Each node's `FileSpan::file`. It is 0 for the nodes beyond the end.
  std::span<const std::uint32_t> file_ids;

  [[nodiscard]] Location location(FileSpan place) const {
    return {place.file == 0 ? file : imported_files[place.file - 1], place.span};
  }

  template <class Scalar>
  static Scalar read(const unsigned char* address) {
    Scalar scalar;
    std::memcpy(&scalar, address, sizeof scalar);
    return scalar;
  }
};

template <class View>
class List;

/// A view of a node: two words, passed by value, valid as long as its function or builder.
class Node {
 public:
  static constexpr Kinds kKinds{Kind::PrimType, kLastKind};

  Node() = default;
  Node(const Nodes* nodes, std::uint32_t id) : nodes_(nodes), id_(id) {}

  [[nodiscard]] Kind kind() const { return entry().kind; }
  /// The node's index, for side tables.
  [[nodiscard]] std::uint32_t id() const { return id_; }
  [[nodiscard]] const Nodes& nodes() const { return *nodes_; }
  [[nodiscard]] const Nodes::Entry& entry() const { return nodes_->entries[id_]; }
  [[nodiscard]] Span span() const {
    return id_ < nodes_->spans.size() ? nodes_->spans[id_] : Span{};
  }
  [[nodiscard]] FileSpan file_span() const {
    return {span(), id_ < nodes_->file_ids.size() ? nodes_->file_ids[id_] : 0};
  }
  [[nodiscard]] Location location() const { return nodes_->location(file_span()); }

  /// Identity. `==` on expressions builds a comparison, and <flatir/ir/equality.h> compares
  /// structure.
  [[nodiscard]] bool is(Node other) const { return nodes_ == other.nodes_ && id_ == other.id_; }
  template <class View>
  [[nodiscard]] bool is() const {
    return View::kKinds.contains(kind());
  }
  template <class View>
  [[nodiscard]] std::optional<View> as() const {
    return is<View>() ? std::optional(to<View>()) : std::nullopt;
  }
  /// For a node whose kind is known.
  template <class View>
  [[nodiscard]] View to() const {
    return View(nodes_, id_);
  }

  // Fields by their position in `fields_of(kind())`.

  [[nodiscard]] bool has(int field) const { return find(field) != nullptr; }
  template <class View = Node>
  [[nodiscard]] View child(int field) const {
    return View(nodes_, word(field));
  }
  template <class View = Node>
  [[nodiscard]] std::optional<View> optional_child(int field) const {
    const unsigned char* id = find(field);
    return id != nullptr ? std::optional(View(nodes_, Nodes::read<std::uint32_t>(id)))
                         : std::nullopt;
  }
  template <class View = Node>
  [[nodiscard]] List<View> children(int field) const {
    const Array ids = array(field);
    return {nodes_, ids.data, ids.size};
  }
  [[nodiscard]] std::uint32_t word(int field) const { return scalar<std::uint32_t>(field); }
  [[nodiscard]] std::uint64_t bits(int field) const { return scalar<std::uint64_t>(field); }
  [[nodiscard]] std::string_view text(int field) const {
    const Array characters = array(field);
    return {reinterpret_cast<const char*>(characters.data), characters.size};
  }

 private:
  struct Array {
    const unsigned char* data = nullptr;
    std::uint32_t size = 0;
  };

  /// FlatBuffers' vtable look-up, here so that no public header needs its generated code.
  [[nodiscard]] const unsigned char* find(int field) const {
    const unsigned char* table = nodes_->bytes + entry().table;
    const unsigned char* vtable = table - Nodes::read<std::int32_t>(table);
    const int slot = 4 + (2 * field);
    if (slot >= Nodes::read<std::uint16_t>(vtable)) return nullptr;
    const auto offset = Nodes::read<std::uint16_t>(vtable + slot);
    return offset != 0 ? table + offset : nullptr;
  }
  template <class Scalar>
  [[nodiscard]] Scalar scalar(int field) const {
    const unsigned char* address = find(field);
    return address != nullptr ? Nodes::read<Scalar>(address) : 0;
  }
  [[nodiscard]] Array array(int field) const {
    const unsigned char* address = find(field);
    if (address == nullptr) return {};
    address += Nodes::read<std::uint32_t>(address);
    return {address + 4, Nodes::read<std::uint32_t>(address)};
  }

  const Nodes* nodes_ = nullptr;
  std::uint32_t id_ = 0;
};

/// A view of a field that holds several nodes.
template <class View>
class List {
 public:
  class Iterator {
   public:
    using value_type = View;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    Iterator(const Nodes* nodes, const unsigned char* id) : nodes_(nodes), id_(id) {}

    View operator*() const { return View(nodes_, Nodes::read<std::uint32_t>(id_)); }
    Iterator& operator++() {
      id_ += 4;
      return *this;
    }
    Iterator operator++(int) { return std::exchange(*this, Iterator(nodes_, id_ + 4)); }
    friend bool operator==(const Iterator&, const Iterator&) = default;

   private:
    const Nodes* nodes_ = nullptr;
    const unsigned char* id_ = nullptr;
  };

  List() = default;
  List(const Nodes* nodes, const unsigned char* ids, std::size_t size)
      : nodes_(nodes), ids_(ids), size_(size) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] Iterator begin() const { return {nodes_, ids_}; }
  [[nodiscard]] Iterator end() const { return {nodes_, ids_ + (4 * size_)}; }
  View operator[](std::size_t index) const { return *Iterator(nodes_, ids_ + (4 * index)); }
  [[nodiscard]] View back() const { return (*this)[size_ - 1]; }
  /// All but the first `count`.
  [[nodiscard]] List drop(std::size_t count) const {
    return {nodes_, ids_ + (4 * count), size_ - count};
  }

  template <class Element = View>
  [[nodiscard]] std::vector<Element> to_vector() const {
    std::vector<Element> elements;
    elements.reserve(size_);
    for (const View view : *this) elements.push_back(view);
    return elements;
  }

 private:
  const Nodes* nodes_ = nullptr;
  const unsigned char* ids_ = nullptr;
  std::size_t size_ = 0;
};

/// Calls `visit(child, field)` for each child in field order. An expression's type is no child.
template <class Visit>
void for_each_child(Node node, const Visit& visit) {
  int position = 0;
  for (const FieldInfo& field : fields_of(node.kind())) {
    if (field.shape == FieldInfo::Shape::Children) {
      for (const Node child : node.children(position)) visit(child, field);
    } else if (field.shape == FieldInfo::Shape::Child) {
      if (const std::optional<Node> child = node.optional_child(position)) visit(*child, field);
    }
    ++position;
  }
}

}  // namespace flatir::ir
