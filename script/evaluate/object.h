#pragma once

// What the expressions of a script evaluate to. Objects are immutable and trivially copyable:
// whatever they point to belongs to the arena.

#include <flatir/ir/builder.h>
#include <flatir/script/syntax/syntax.h>

#include <span>
#include <string_view>
#include <variant>

namespace flatir::ir::script {

struct Builtin;
struct Entry;
struct Object;
struct Scope;
class Linker;

struct None {};
using Text = std::string_view;

struct Sequence {
  const Object* first = nullptr;
  std::size_t size = 0;

  [[nodiscard]] const Object* begin() const { return first; }
  [[nodiscard]] const Object* end() const;
  const Object& operator[](std::size_t index) const;
};

/// A dict, whose keys are strings.
struct Mapping {
  const Entry* first = nullptr;
  std::size_t size = 0;

  [[nodiscard]] const Entry* begin() const { return first; }
  [[nodiscard]] const Entry* end() const;
  [[nodiscard]] const Object* find(Text key) const;
};

/// Its lower bound, upper bound and step, each of which may be None.
struct Slice {
  Sequence parts;
};

/// A mutable scalar: a tensor of one element, which its bare name reads and writes.
struct Cell {
  Var tensor;
};

/// `2 @ Axis.TLane`.
struct OnAxis {
  const Object* amount;
  Text axis;
};

/// An operand of PTX with its role: `T.ptx.pred(x)`, `T.ptx.imm(x)` or `T.ptx.addr(x, offset)`.
struct Tagged {
  enum class Kind : std::uint8_t { Predicate, Immediate, Address };

  Kind kind;
  Sequence parts;
};

/// `T.let[type]`.
struct LetType {
  Type type;
};

/// A dotted name that something imported has, such as "T.cuda.cta_sync", in its usual spelling.
struct Path {
  Text name;
};

struct Method {
  const Builtin* builtin;
  const Object* self;
};

/// What a decorator makes of the definition under it.
struct Decorator {
  enum class Role : std::uint8_t { Plain, Inline, Function, PrimFunc, Module };

  Role role = Role::Plain;
  bool is_private = false;
  bool persistent = false;
  /// The function's name in its module, if that is not the one after `def`.
  std::optional<Text> name;

  [[nodiscard]] bool makes_function() const {
    return role == Role::Function || role == Role::PrimFunc;
  }
};

struct Closure {
  const syntax::Def* def;
  Span span;
  Scope* scope;
  Decorator decorator;
  /// One for each parameter, None where there is no default.
  Sequence defaults;
  /// Of the script whose evaluation made it, which holds the function that it was built into.
  const Linker* linker;

  [[nodiscard]] Text name() const { return decorator.name.value_or(def->name); }
};

/// A class marked `@T.ir_module`.
struct Members {
  Scope* scope;
};

/// A dotted path that a script imports, such as "lib.tiles.corner". A relative one starts with
/// dots.
struct Import {
  Text path;
  /// Of the import statement.
  Span span;
};

/// An import that is no value: a whole script, a folder of scripts, or one that has failed.
struct Imported {
  const Import* import;
  /// The error for any use that needs a value. Null for a script.
  const Diagnostic* failure = nullptr;
};

/// A `T.SMEMPool()`, by its position in the function.
struct Pool {
  std::size_t index;
};

/// What follows `for ... in`: one loop, or for `T.grid` several nested ones.
struct Loops {
  struct Level;
  std::span<const Level> levels;
};

/// A region that is still without its body.
struct RegionHead {
  Op op;
  std::optional<Dict> attrs;
  std::span<const Expr> args;
  std::span<const Type> body_params;
  std::span<const Type> result_vars;
  Span span;
};

struct Object {
  using Variant =
      std::variant<None, bool, Wide, double, Text, Sequence, Mapping, Slice, DType, Type,
                   LayoutNode, Expr, Cell, OnAxis, Tagged, LetType, Path, Method, const Decorator*,
                   const Closure*, Members, Imported, Pool, Loops, const RegionHead*>;

  Object() = default;
  template <class T>
    requires std::constructible_from<Variant, T>
  Object(T alternative) : value(alternative) {}

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&value);
  }
  template <class T>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<T>(value);
  }
  /// Whether it is a bool, an integer or a float that has no type yet.
  [[nodiscard]] bool is_literal() const { return is<bool>() || is<Wide>() || is<double>(); }
  /// Whether its value is known only when the function runs.
  [[nodiscard]] bool is_dynamic() const { return is<Expr>() || is<Cell>(); }
  [[nodiscard]] bool is_tensor() const { return is<Expr>() && as<Expr>()->type().is<TensorType>(); }
  [[nodiscard]] bool is_path(Text name) const { return is<Path>() && as<Path>()->name == name; }

  Variant value;
  /// The expression that gave it, which an error about it points to.
  Span span;
};

/// An item of a dict, or an argument of a call. A positional argument has no key.
struct Entry {
  Text key;
  Object value;
};

struct Loops::Level {
  Object begin;
  Object end;
  Object step;
  ForKind kind = ForKind::Default;
  Mapping annotations;
};

inline const Object* Sequence::end() const { return first + size; }
inline const Object& Sequence::operator[](std::size_t index) const { return first[index]; }
inline const Entry* Mapping::end() const { return first + size; }

/// The items of a tuple, or any other object alone, or no items for None.
[[nodiscard]] std::span<const Object> items_of(const Object& object);

/// A stride with its axis. A bare number is on the memory axis.
[[nodiscard]] OnAxis on_axis(const Object& stride);

/// As an error names it: "the string \"a\"", "a tuple of 2".
[[nodiscard]] std::string describe(const Object& object);

}  // namespace flatir::ir::script
