#include <flatir/script/evaluate/signature.h>

#include <algorithm>

namespace flatir::ir::script {

Signature::Signature(const char* names) {
  for (Text rest = names; !rest.empty();) {
    const Text name = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    if (name == "*") {
      star = slots.size();
    } else if (name == "**") {
      takes_keywords = true;
    } else {
      slots.push_back({name.substr(0, name.find('?')), !name.ends_with('?')});
    }
  }
}

Object Arguments::operator[](Text name) const {
  const auto slot = std::ranges::find(signature.slots, name, &Signature::Slot::name);
  return slot != signature.slots.end() ? slots[slot - signature.slots.begin()] : Object();
}

Result<Arguments> bind_arguments(const Signature& signature, const Invocation& call,
                                 const SourceMap& sources) {
  const std::size_t count = signature.slots.size();
  Object absent;
  absent.span = call.span;
  Arguments bound{signature, call, std::vector(count, absent), std::vector(count, false)};
  std::size_t next = 0;
  for (const auto& [keyword, value] : call.arguments) {
    const std::size_t slot =
        keyword.empty() ? next++
                        : std::ranges::find(signature.slots, keyword, &Signature::Slot::name) -
                              signature.slots.begin();
    if (keyword.empty() && slot >= signature.star.value_or(count)) {
      if (!signature.star) {
        return error(Code::Operands, "`{}` is given too many arguments", call.callee)
            .at(sources.at(value.span));
      }
      bound.rest.push_back(value);
    } else if (slot < count ? bound.given[slot]
                            : std::ranges::count(bound.keywords, keyword, &Entry::key) != 0) {
      return error(Code::Operands, "`{}` is given `{}` twice", call.callee, keyword)
          .at(sources.at(value.span));
    } else if (slot < count) {
      bound.slots[slot] = value;
      bound.given[slot] = true;
    } else if (signature.takes_keywords) {
      bound.keywords.push_back({keyword, value});
    } else {
      std::string known;
      for (const auto& [name, required] : signature.slots)
        known.append(known.empty() ? "it takes " : ", ") += name;
      return error(Code::Operands, "`{}` has no parameter `{}`", call.callee, keyword)
          .at(sources.at(value.span))
          .help(known);
    }
  }
  for (std::size_t slot = 0; slot < count; ++slot) {
    if (bound.given[slot] || !signature.slots[slot].required) continue;
    return error(Code::Operands, "`{}` is missing its argument `{}`", call.callee,
                 signature.slots[slot].name)
        .at(sources.at(call.span));
  }
  return bound;
}

}  // namespace flatir::ir::script
