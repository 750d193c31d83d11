#include <flatir/tests/fuzz/tiles/arithmetic.h>
#include <flatir/tests/fuzz/tiles/operands.h>

#include <algorithm>

namespace flatir::fuzz::tiles {

using namespace ir;

namespace {

enum class Domain : std::uint8_t { Any, Numbers, Floats };

struct Elementwise {
  const char* name;
  int sources;
  Domain domain;
};

constexpr auto kElementwise =
    std::to_array<Elementwise>({{"copy", 1, Domain::Any},        {"copy", 1, Domain::Any},
                                {"cast", 1, Domain::Any},        {"cast", 1, Domain::Any},
                                {"fill", 1, Domain::Any},        {"zero", 0, Domain::Any},
                                {"add", 2, Domain::Numbers},     {"add", 2, Domain::Numbers},
                                {"sub", 2, Domain::Numbers},     {"sub", 2, Domain::Numbers},
                                {"mul", 2, Domain::Numbers},     {"fdiv", 2, Domain::Floats},
                                {"maximum", 2, Domain::Numbers}, {"minimum", 2, Domain::Numbers},
                                {"fma", 3, Domain::Floats},      {"fma", 3, Domain::Floats},
                                {"exp", 1, Domain::Floats},      {"exp2", 1, Domain::Floats},
                                {"log2", 1, Domain::Floats},     {"sqrt", 1, Domain::Floats},
                                {"tanh", 1, Domain::Floats},     {"reciprocal", 1, Domain::Floats},
                                {"silu", 1, Domain::Floats}});

bool covers(Domain domain, DType dtype) {
  return domain == Domain::Any || (domain == Domain::Floats ? dtype.is_float() : !dtype.is_bool());
}

/// Never 0, which would let NVRTC drop the other operand.
Number any_number(Kernel& kernel, DType work) {
  Choices& choices = kernel.choices;
  if (work.is_bool()) return {"True", 1};
  const int value = 1 + choices.below(9);
  if (choices.one_in(3)) return {kernel.scalar(value), static_cast<double>(value)};
  if (work.is_float() && choices.one_in(2))
    return choices.pick<Number>({{"0.5", 0.5}, {"-1.5", -1.5}, {"0.1", 0.1}});
  return {std::to_string(value), static_cast<double>(value)};
}

}  // namespace

void choose_elementwise(Kernel& kernel, Operation& operation, const SourceMaker& make_source,
                        bool needs_source) {
  Choices& choices = kernel.choices;
  const DType result = operation.destination.tensor->dtype;
  std::vector<Elementwise> allowed;
  std::ranges::copy_if(kElementwise, std::back_inserter(allowed), [&](const Elementwise& each) {
    const bool reads = each.sources > 0 && std::string_view(each.name) != "fill";
    return covers(each.domain, result) && (reads || !needs_source);
  });
  const Elementwise chosen = choices.pick(allowed);
  operation.name = chosen.name;
  if (chosen.domain != Domain::Any && choices.one_in(5)) {
    const DType work = choices.one_in(2) ? any_dtype(choices) : float32;
    if (covers(chosen.domain, work)) {
      operation.compute = work;
      kernel.note("with compute=");
    }
  }

  const DType work = operation.compute.value_or(result);
  for (int i = 0; i < chosen.sources; ++i) {
    if (operation.name == "fill" || (i > 0 && choices.one_in(4))) {
      operation.sources.emplace_back(any_number(kernel, work));
      continue;
    }
    const bool converts =
        operation.name == "cast" || (operation.name != "copy" && choices.one_in(3));
    const Slice source = make_source(converts ? any_dtype(choices) : result, i == 0);
    if (operation.name == "copy" && source.tensor->dtype != result) operation.name = "cast";
    operation.sources.emplace_back(source);
  }
  if (chosen.sources > 1 && choices.one_in(2))
    std::swap(operation.sources[0], operation.sources[1]);

  const std::vector<Actor> actors = kernel.actors(operation.team);
  // Only integers overflow, and their maximum never does.
  while (!predict(operation, actors)) operation.name = "maximum";
}

DType reduced_dtype(Choices& choices, DType source) {
  const DType result = choices.one_in(2) ? any_number_dtype(choices) : source;
  // No integer type holds both a uint64 and a negative number.
  const bool fits =
      !(source == uint64 && result.is_signed()) && !(result == uint64 && source.is_signed());
  return fits ? result : source;
}

bool choose_reduction(Kernel& kernel, Operation& operation) {
  Choices& choices = kernel.choices;
  operation.name = choices.pick({"sum", "sum", "max", "min"});
  operation.accumulate = choices.one_in(3);
  if (choices.one_in(4)) operation.options.emplace_back("axes=-1");
  const std::vector<Actor> actors = kernel.actors(operation.team);
  if (predict(operation, actors)) return true;
  operation.name = choices.pick({"max", "min"});
  return predict(operation, actors);
}

Shape broadcast_shape(Kernel& kernel, Shape shape) {
  Choices& choices = kernel.choices;
  const int way = choices.below(6);
  if (way == 3) {
    std::erase(shape, 1);
    if (choices.one_in(2)) shape.insert(shape.begin() + choices.below(shape.size() + 1), 1);
  } else if (way > 3 && !shape.empty()) {
    const int size = size_of(shape);
    shape.erase(shape.begin(), shape.begin() + choices.below(shape.size()));
    for (int& extent : shape) extent = choices.one_in(3) ? 1 : extent;
    if (size_of(shape) < size) kernel.note("with a broadcast");
  }
  return shape;
}

}  // namespace flatir::fuzz::tiles
