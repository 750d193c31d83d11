#pragma once

// Matching a call's arguments to parameters, by Python's rules.

#include <flatir/script/evaluate/object.h>
#include <flatir/script/evaluate/source_map.h>

#include <vector>

namespace flatir::ir::script {

/// How the arguments of a call are matched to parameters.
struct Signature {
  struct Slot {
    Text name;
    bool required = true;
  };

  Signature() = default;
  /// Names, of which the optional ones end in `?`. As in Python, `*` takes further positional
  /// arguments and makes the later names keywords, and `**` takes further keywords.
  Signature(const char* names);

  std::vector<Slot> slots;
  /// The number of slots before `*`.
  std::optional<std::size_t> star;
  bool takes_keywords = false;
};

/// A call before its arguments are matched.
struct Invocation {
  Text callee;
  Span span;
  /// The name that the result is being assigned to.
  Text name_hint;
  std::vector<Entry> arguments;

  [[nodiscard]] Text tensor_name() const { return name_hint.empty() ? "buffer" : name_hint; }
};

/// A call's arguments, matched to a signature.
struct Arguments {
  const Signature& signature;
  const Invocation& call;
  /// None where the argument was left out.
  std::vector<Object> slots;
  std::vector<bool> given;
  std::vector<Object> rest;
  std::vector<Entry> keywords;

  const Object& operator[](std::size_t slot) const { return slots[slot]; }
  /// None if the signature has no such name.
  Object operator[](Text name) const;
  [[nodiscard]] bool has(std::size_t slot) const { return !slots[slot].is<None>(); }
};

Result<Arguments> bind_arguments(const Signature& signature, const Invocation& call,
                                 const SourceMap& sources);

}  // namespace flatir::ir::script
