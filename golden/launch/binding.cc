#include <flatir/golden/launch/binding.h>
#include <flatir/golden/launch/signature.h>
#include <flatir/ir/host/tensor_maps.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <ranges>

namespace flatir::golden {
namespace {

class LaunchBinder {
 public:
  LaunchBinder(const Launch& launch, const Definitions& definitions, const engine::CudaFile& file,
               const sim::PtxInterface& kernel, engine::Arguments& arguments)
      : launch_(launch),
        definitions_(definitions),
        file_(file),
        kernel_(kernel),
        given_(arguments) {}

  Result<engine::ForeignLaunch> bind() && {
    for (const std::string& name : given_.tensor_names()) {
      runtime::Array& tensor = *TRY(given_.tensor(name));
      bound_.buffers.push_back({name, tensor.bytes(), tensor.shape(), tensor.dtype().total_bits(),
                                ir::map_type_of(tensor.dtype())});
      bound_.ptx.buffers.push_back(tensor.bytes());
    }
    bound_.ptx.kernel = kernel_.kernel;
    bound_.ptx.cooperative = launch_.cooperative;
    bound_.ptx.grid = TRY(extents(launch_.grid));
    bound_.ptx.block = TRY(extents(launch_.block));
    if (!launch_.cluster.empty()) bound_.ptx.cluster = TRY(extents(launch_.cluster));
    if (launch_.shared) bound_.ptx.shared_bytes = TRY(count(*launch_.shared));

    if (launch_.arguments.size() != kernel_.parameters.size()) {
      return error(Code::Case, "`{}` takes {} arguments, not {}", kernel_.kernel,
                   kernel_.parameters.size(), launch_.arguments.size())
          .at(launch_.location)
          .help("`arguments` lists what it gets, which is by default the parameters in order");
    }
    for (const Written& argument : launch_.arguments)
      TRY(of_the_case(add_argument(argument), argument.location));
    for (const Launch::Pointer& pointer : launch_.pointers)
      TRY(of_the_case(add_pointer(pointer), pointer.target.location));
    for (const Launch::Variable& variable : launch_.variables)
      TRY(of_the_case(add_variable(variable), variable.tensor.location));
    return std::move(bound_);
  }

 private:
  Result<std::uint32_t> count(const Formula& formula) const {
    const std::int64_t value = TRY(evaluate(formula, given_, definitions_));
    if (fits(value, ir::uint32)) return static_cast<std::uint32_t>(value);
    return error(Code::Case, "this is {}, and must be from 0 to {}", value, UINT32_MAX)
        .at(formula.location);
  }

  Result<sim::Dim3> extents(std::span<const Formula> formulas) const {
    std::array<std::uint32_t, 3> sizes{1, 1, 1};
    for (std::size_t i = 0; i < formulas.size(); ++i) sizes[i] = TRY(count(formulas[i]));
    return sim::Dim3{sizes[0], sizes[1], sizes[2]};
  }

  Result<std::size_t> position_of(const std::string& tensor) const {
    TRY(given_.tensor(tensor));
    return std::ranges::find(bound_.buffers, tensor, &engine::Buffer::name) -
           bound_.buffers.begin();
  }

  Result<sim::Argument> parse(const Written& written) const {
    const std::string& text = written.text;
    const auto find =
        [&](const std::string& name) -> Result<std::pair<std::size_t, engine::Buffer>> {
      const std::size_t at = TRY(position_of(name));
      return std::pair(at, bound_.buffers[at]);
    };
    if (auto argument = TRY(engine::parse_launch_argument(text, find))) return *std::move(argument);
    if (const auto number = given_.numbers().find(text); number != given_.numbers().end()) {
      runtime::Array cell = TRY(runtime::Array::zeros(number->second.type, {}));
      cell.set(0, number->second);
      return sim::Value{{cell.bytes().begin(), cell.bytes().end()}};
    }
    const std::string name(text.begin(), std::ranges::find_if_not(text, is_name_character));
    const Result<std::size_t> tensor = position_of(name);
    if (!tensor) {
      return error(Code::Case, "`{}` is not an argument", text)
          .help(
              "write a parameter, TENSOR + BYTES, null, TYPE:NUMBER such as s32:7, "
              "value:TENSOR or map:TENSOR,box=...");
    }
    Formula address = TRY(Formula::parse(text, written.location));
    // The offset is what the address comes to if the tensor is at 0, provided that only sums and
    // differences are applied to the tensor.
    const std::size_t sign = text.find_first_not_of(' ', name.size());
    if (sign != std::string::npos && text[sign] != '+' && text[sign] != '-')
      return error(Code::Case, "an address is a tensor, plus or minus a number of bytes");
    address.steps.front() = std::int64_t{0};
    const std::int64_t offset = TRY(evaluate(address, given_, definitions_));
    return sim::Pointer{*tensor, offset};
  }

  Result<> add_argument(const Written& written) {
    const std::uint64_t wanted = kernel_.parameters[bound_.ptx.arguments.size()].second;
    const sim::Argument& argument = bound_.ptx.arguments.emplace_back(TRY(parse(written)));
    const std::size_t bytes = size_of(argument, bound_.ptx);
    if (bytes == wanted) return {};
    return error(Code::Case, "this argument has {} bytes, and the kernel takes {} there", bytes,
                 wanted);
  }

  Result<> add_pointer(const Launch::Pointer& pointer) {
    const std::size_t tensor =
        TRY(of_the_case(position_of(pointer.tensor.text), pointer.tensor.location));
    const sim::Argument value = TRY(parse(pointer.target));
    if (const auto* copy = std::get_if<sim::Value>(&value); copy != nullptr && copy->buffer)
      return error(Code::Case, "`value:` is only for an argument of the kernel");
    const std::size_t bytes = size_of(value, bound_.ptx);
    const std::size_t room = bound_.buffers[tensor].bytes.size();
    if (pointer.offset > room || bytes > room - pointer.offset) {
      return error(Code::Case, "`{}` has {} bytes, so {} do not fit at {}", pointer.tensor.text,
                   room, bytes, pointer.offset);
    }
    for (const sim::Patch& other : bound_.ptx.patches) {
      if (other.buffer == tensor && other.offset < pointer.offset + bytes &&
          pointer.offset < other.offset + size_of(other.value, bound_.ptx))
        return error(Code::Case, "this overlaps what is written at byte {}", other.offset);
    }
    bound_.ptx.patches.push_back({tensor, pointer.offset, value});
    return {};
  }

  Result<> add_variable(const Launch::Variable& variable) {
    const std::size_t tensor = TRY(position_of(variable.tensor.text));
    const auto found = kernel_.variables.find(file_.symbol(variable.name.text));
    if (found == kernel_.variables.end()) {
      return error(Code::Case, "the module has no variable `{}`", variable.name.text)
          .at(variable.name.location)
          .help(kernel_.variables.empty()
                    ? ""
                    : "it has " + comma_list(kernel_.variables | std::views::keys, in_backticks));
    }
    if (const std::size_t bytes = bound_.buffers[tensor].bytes.size(); bytes != found->second) {
      return error(Code::Case, "`{}` has {} bytes, and the variable `{}` has {}",
                   variable.tensor.text, bytes, variable.name.text, found->second);
    }
    if (std::ranges::count(bound_.ptx.variables, tensor, &sim::ModuleVariable::buffer) != 0)
      return error(Code::Case, "`{}` cannot be two variables", variable.tensor.text);
    bound_.ptx.variables.push_back({found->first, tensor});
    return {};
  }

  const Launch& launch_;
  const Definitions& definitions_;
  const engine::CudaFile& file_;
  const sim::PtxInterface& kernel_;
  engine::Arguments& given_;
  engine::ForeignLaunch bound_;
};

}  // namespace

Result<engine::ForeignLaunch> bind_launch(const Launch& launch, const Definitions& definitions,
                                          const engine::CudaFile& file,
                                          const sim::PtxInterface& kernel,
                                          engine::Arguments& arguments) {
  engine::ForeignLaunch bound =
      TRY(LaunchBinder(launch, definitions, file, kernel, arguments).bind());
  bound.ptx.ptx = file.ptx();
  bound.locate = [&file](const sim::Access& access) { return file.locate(access); };
  bound.shows_ptx = file.is_ptx();
  return bound;
}

}  // namespace flatir::golden
