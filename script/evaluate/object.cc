#include <flatir/ir/print/text.h>
#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/object.h>
#include <flatir/script/evaluate/signature.h>

#include <algorithm>

namespace flatir::ir::script {

const Object* Mapping::find(Text key) const {
  const Entry* found = std::ranges::find(*this, key, &Entry::key);
  return found != end() ? &found->value : nullptr;
}

std::span<const Object> items_of(const Object& object) {
  if (const Sequence* listed = object.as<Sequence>()) return *listed;
  return {&object, object.is<None>() ? 0U : 1U};
}

OnAxis on_axis(const Object& stride) {
  return stride.is<OnAxis>() ? *stride.as<OnAxis>() : OnAxis{&stride, axis::kMemory};
}

std::string describe(const Object& object) {
  using Name = std::string;
  return match(
      object.value, [](None) { return Name("None"); },
      [](bool value) { return Name(value ? "True" : "False"); },
      [](Wide value) { return fmt::format("the integer {}", value); },
      [](double value) { return "the float " + float_repr(value); },
      [](Text value) { return "the string " + quote(value); },
      [](Sequence items) { return fmt::format("a tuple of {}", items.size); },
      [](Mapping) { return Name("a dict"); }, [](Slice) { return Name("a slice"); },
      [](DType dtype) { return "the type " + to_string(dtype); },
      [](Type type) { return "the type of " + ir::describe(type); },
      [](LayoutNode) { return Name("a layout"); },
      [](Expr expr) {
        return ir::describe(expr.type()) + (expr.dtype() ? " known at run time" : "");
      },
      [](Cell cell) { return fmt::format("the mutable scalar `{}`", cell.tensor.name()); },
      [](OnAxis) { return Name("a stride"); }, [](LetType) { return Name("`T.let`"); },
      [](Tagged) { return Name("an operand of PTX"); },
      [](Path path) { return fmt::format("`{}`", path.name); },
      [](Method method) { return fmt::format("the method `{}`", method.builtin->name); },
      [](const Decorator*) { return Name("a decorator"); },
      [](const Closure* closure) { return fmt::format("the function `{}`", closure->name()); },
      [](Members) { return Name("a module"); },
      [](Imported imported) { return fmt::format("the import `{}`", imported.import->path); },
      [](Pool) { return Name("a pool"); }, [](Loops) { return Name("a range"); },
      [](const RegionHead*) { return Name("a region"); });
}

}  // namespace flatir::ir::script
