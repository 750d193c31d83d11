#pragma once

#include <flatir/ir/operator.h>
#include <flatir/ir/views.h>
#include <flatir/support/file.h>
#include <flatir/support/result.h>

#include <functional>
#include <memory>

namespace flatir::ir {

/// The newest format version, which is read along with all before it.
inline constexpr std::uint32_t kFormatVersion = 2;

class Operand;

/// Verified bytes holding one tree of nodes, owned or mapped. Copies share them.
class Tree {
 public:
  /// The only way from untrusted bytes to nodes.
  static Result<Tree> verified(Bytes bytes, const Registry& operators = Registry::builtin());

  [[nodiscard]] const Bytes& bytes() const;
  [[nodiscard]] const Nodes& nodes() const;
  [[nodiscard]] std::size_t size() const { return nodes().entries.size(); }
  /// Every node comes after its children, so one loop over the ids can fill a side table.
  Node operator[](std::size_t id) const { return {&nodes(), static_cast<std::uint32_t>(id)}; }
  [[nodiscard]] Node root() const { return (*this)[size() - 1]; }
  /// The same tree with no locations.
  [[nodiscard]] Tree stripped() const;

 private:
  friend class NodeWriter;
  struct Storage;
  explicit Tree(std::shared_ptr<const Storage> storage) : storage_(std::move(storage)) {}

  std::shared_ptr<const Storage> storage_;
};

/// An immutable function, which is cheap to copy. Its views are valid while any copy lives.
class Function {
 public:
  /// The root of `tree` is a FunctionDef.
  Function(std::string name, Tree tree) : name_(std::move(name)), tree_(std::move(tree)) {}

  /// Its name within a module.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Tree& tree() const { return tree_; }
  [[nodiscard]] FunctionDef def() const { return tree_.root().to<FunctionDef>(); }
  [[nodiscard]] Attrs attrs() const { return def().attrs(); }
  [[nodiscard]] List<Var> symbols() const { return def().symbols(); }
  [[nodiscard]] List<Var> params() const { return def().params(); }
  [[nodiscard]] Type ret_type() const { return def().ret_type(); }
  [[nodiscard]] SeqStmt body() const { return def().body(); }
  [[nodiscard]] Location location() const { return def().location(); }
  /// The name it is exported under; none if it is private.
  [[nodiscard]] std::optional<std::string_view> global_symbol() const;
  [[nodiscard]] bool is_kernel() const;
  /// Whether it is a kernel, or is called by kernels.
  [[nodiscard]] bool on_device() const;

  /// Whether some `View` in the function passes the test. A flat scan, quicker than a walk.
  template <class View, class Test>
  [[nodiscard]] bool has(const Test& test) const {
    const Nodes& nodes = tree_.nodes();
    for (std::uint32_t id = 0; id < nodes.entries.size(); ++id) {
      if (Node(&nodes, id).is<View>() && test(View(&nodes, id))) return true;
    }
    return false;
  }

  /// A new function with the attribute set to a number, a bool or a string.
  [[nodiscard]] Result<Function> with_attr(std::string_view key, const Operand& value) const;

 private:
  std::string name_;
  Tree tree_;
};

/// Device code that a compiled module carries.
struct Image {
  enum class Kind : std::uint8_t { Cuda, Ptx, Cubin };

  Kind kind;
  std::string arch;
  Bytes data;
};

/// An immutable list of functions. Copies, and modules derived from this one, share them.
class Module {
 public:
  Module() = default;
  explicit Module(Function function);
  /// Fails if two functions have one name.
  static Result<Module> of(std::vector<Function> functions);

  /// Whether the bytes are meant to be a module, even a damaged one, rather than a script.
  [[nodiscard]] static bool recognises(std::string_view bytes);
  /// Verifies the directory. Each function is verified once, when it is first asked for.
  static Result<Module> open(const Bytes& bytes);
  /// Maps a file and opens it.
  static Result<Module> load(const std::string& path);
  /// The oldest format version that can hold the module, which is the one that it is written in.
  [[nodiscard]] Result<std::uint32_t> format_version() const;
  /// The same module always gives the same bytes.
  [[nodiscard]] Result<Bytes> serialize() const;
  Result<> save(const std::string& path) const;

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::string_view name(std::size_t index) const;
  [[nodiscard]] bool contains(std::string_view name) const { return find(name).has_value(); }
  [[nodiscard]] Result<Function> at(std::size_t index) const;
  Result<Function> operator[](std::string_view name) const;
  Result<Function> operator[](GlobalVar reference) const { return (*this)[reference.name()]; }
  /// All functions, in order.
  [[nodiscard]] Result<std::vector<Function>> functions() const;

  [[nodiscard]] Attrs attrs() const;
  [[nodiscard]] Attrs global_infos() const;
  [[nodiscard]] std::span<const Image> images() const { return images_; }

  // Each of these returns a new module. Changing the functions drops the images built from them.

  /// Replaces the function of that name, or else adds it at the end.
  [[nodiscard]] Module with_function(Function function) const;
  /// Keeps only the attributes and global infos. Fails if two functions have one name.
  [[nodiscard]] Result<Module> with_functions(std::vector<Function> functions) const;
  /// Both take a tree whose root is a Dict, from `Builder::finish_attrs`.
  [[nodiscard]] Module with_attrs(Tree attrs) const;
  [[nodiscard]] Module with_global_infos(Tree infos) const;
  [[nodiscard]] Module with_images(std::vector<Image> images) const;
  /// With no locations.
  [[nodiscard]] Result<Module> stripped() const;

 private:
  struct Entry;

  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
  Result<> index_names();

  std::vector<std::shared_ptr<const Entry>> entries_;
  /// Positions in `entries_`, sorted by the hash of the name and then by the name.
  std::vector<std::uint32_t> by_name_;
  std::optional<Tree> attrs_;
  std::optional<Tree> global_infos_;
  std::vector<Image> images_;
};

/// Verifies every function against `operators`, and every call against its callee.
Result<> check(const Module& module, const Registry& operators = Registry::builtin());

}  // namespace flatir::ir
