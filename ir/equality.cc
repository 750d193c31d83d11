#include <flatir/ir/equality.h>

#include <xxhash.h>

#include <algorithm>
#include <unordered_map>

namespace flatir::ir {
namespace {

using enum FieldInfo::Shape;

/// Compares two nodes. `Policy` decides when variables match, and hears where a mismatch lies.
template <class Policy>
bool equal(Node a, Node b, Policy& policy) {
  if (policy.is_known_equal(a, b)) return true;
  if (a.kind() != b.kind()) return policy.differ(a, b);
  if (a.is<Var>() && !policy.pair(a.to<Var>(), b.to<Var>())) return policy.differ(a, b);

  int position = -1;
  for (const FieldInfo& field : a.is<Var>() ? std::span<const FieldInfo>() : fields_of(a.kind())) {
    ++position;
    bool agree = true;
    switch (field.shape) {
      case Word: agree = a.word(position) == b.word(position); break;
      case Bits: agree = a.bits(position) == b.bits(position); break;
      case Text: agree = a.text(position) == b.text(position); break;
      case Child:
        agree = a.has(position) == b.has(position);
        if (agree && a.has(position) && !equal(a.child(position), b.child(position), policy)) {
          return policy.inside(field.name, std::nullopt);
        }
        break;
      case Children: {
        const List<Node> left = a.children(position);
        const List<Node> right = b.children(position);
        for (std::size_t i = 0; i < std::min(left.size(), right.size()); ++i) {
          if (!equal(left[i], right[i], policy)) return policy.inside(field.name, i);
        }
        agree = left.size() == right.size();
        break;
      }
    }
    if (!agree) return policy.differ(a, b);
  }
  if (!a.is<Expr>() || equal(a.to<Expr>().type(), b.to<Expr>().type(), policy)) return true;
  return policy.differ(a, b);
}

struct ByIdentity {
  static bool is_known_equal(Node a, Node b) { return a.is(b); }
  static bool pair(Var /*a*/, Var /*b*/) { return false; }
  static bool differ(Node /*a*/, Node /*b*/) { return false; }
  static bool inside(std::string_view /*field*/, std::optional<std::size_t> /*index*/) {
    return false;
  }
};

struct ByPairing {
  std::unordered_map<std::uint32_t, std::uint32_t> left;
  std::unordered_map<std::uint32_t, std::uint32_t> right;
  std::optional<Difference> difference;

  [[nodiscard]] bool is_known_equal(Node a, Node b) const {
    const auto partner = a.is<Var>() ? left.find(a.id()) : left.end();
    return partner != left.end() && partner->second == b.id();
  }
  bool pair(Var a, Var b) {
    return left.emplace(a.id(), b.id()).second && right.emplace(b.id(), a.id()).second;
  }
  bool differ(Node a, Node b) {
    difference = {"", a, b};
    return false;
  }
  bool inside(std::string_view field, std::optional<std::size_t> index) {
    if (!difference) return false;
    std::string& path = difference->path;
    if (!path.empty() && !path.starts_with('[')) path.insert(0, ".");
    if (index) path.insert(0, fmt::format("[{}]", *index));
    if (field != "seq") path.insert(0, field);
    return false;
  }
};

std::uint64_t mix(std::uint64_t seed, std::uint64_t value) {
  const std::uint64_t product = (seed ^ value) * 0x9E3779B97F4A7C15ULL;
  return product ^ (product >> 29);
}

std::uint64_t hash_text(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

/// The hash of a node that is no variable, from those of its parts.
template <class Hash>
std::uint64_t combine(Node node, const Hash& hash) {
  std::uint64_t seed = mix(1, static_cast<std::uint64_t>(node.kind()) << 8);
  int position = -1;
  for (const FieldInfo& field : fields_of(node.kind())) {
    ++position;
    switch (field.shape) {
      case Word: seed = mix(seed, node.word(position)); break;
      case Bits: seed = mix(seed, node.bits(position)); break;
      case Text: seed = mix(seed, hash_text(node.text(position))); break;
      case Child: seed = mix(seed, node.has(position) ? hash(node.child(position)) : 0); break;
      case Children:
        for (const Node child : node.children(position)) seed = mix(seed, hash(child));
        seed = mix(seed, node.children(position).size());
        break;
    }
  }
  return node.is<Expr>() ? mix(seed, hash(node.to<Expr>().type())) : seed;
}

/// Numbers variables as they first appear, which is how ByPairing pairs them.
class StructuralHasher {
 public:
  explicit StructuralHasher(const Nodes& nodes) : known_(nodes.entries.size()) {}

  std::uint64_t hash(Node node) {
    if (known_[node.id()] == 0) {
      const std::uint64_t number = node.is<Var>() ? ++variables_ : 0;
      known_[node.id()] = node.is<Var>() ? mix(hash(node.to<Var>().type()), number)
                                         : combine(node, [&](Node part) { return hash(part); });
    }
    return known_[node.id()];
  }

 private:
  std::vector<std::uint64_t> known_;
  std::uint64_t variables_ = 0;
};

bool equal_attrs(Attrs a, Attrs b) {
  const std::optional<Dict> left = a.dict();
  const std::optional<Dict> right = b.dict();
  return left && right ? !first_difference(*left, *right) : a.empty() && b.empty();
}

std::uint64_t hash_attrs(Attrs attrs) {
  const std::optional<Dict> dict = attrs.dict();
  return dict && !attrs.empty() ? StructuralHasher(dict->nodes()).hash(*dict) : 0;
}

}  // namespace

bool same(Node a, Node b) {
  ByIdentity policy;
  return equal(a, b, policy);
}

std::optional<Difference> first_difference(Node a, Node b) {
  ByPairing policy;
  return equal(a, b, policy) ? std::nullopt : std::move(policy.difference);
}

bool structural_equal(const Function& a, const Function& b) {
  return !first_difference(a.def(), b.def());
}

std::uint64_t structural_hash(const Function& function) {
  return StructuralHasher(function.tree().nodes()).hash(function.def());
}

Result<bool> structural_equal(const Module& a, const Module& b) {
  if (a.size() != b.size()) return false;
  for (const Function& function : TRY(a.functions())) {
    if (!b.contains(function.name())) return false;
    if (!structural_equal(function, TRY(b[function.name()]))) return false;
  }
  return equal_attrs(a.attrs(), b.attrs()) && equal_attrs(a.global_infos(), b.global_infos());
}

Result<std::uint64_t> structural_hash(const Module& module) {
  std::uint64_t unordered = 0;
  for (const Function& function : TRY(module.functions())) {
    unordered += mix(hash_text(function.name()), structural_hash(function));
  }
  return mix(mix(unordered, hash_attrs(module.attrs())), hash_attrs(module.global_infos()));
}

}  // namespace flatir::ir
