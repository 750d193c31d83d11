// Prints, as JSON, the tables that say what a script may call. generate.py makes the stubs and the
// manual's reference from it.

#include <flatir/ir/assembly/families.h>
#include <flatir/ir/operators/tile_operations.h>
#include <flatir/ir/print/spelling.h>
#include <flatir/script/builtins/library.h>
#include <flatir/script/tvm/names.h>

#include <nlohmann/json.hpp>

#include <cstdio>

namespace flatir::ir::script {
namespace {

using Json = nlohmann::json;

// Types are named as in python/flatir/_values.pyi.

Text type_of(Accepts accepts) {
  switch (accepts) {
    case Accepts::Any: break;
    case Accepts::Bool: return "Condition";
    case Accepts::Integer:
    case Accepts::Integer16:
    case Accepts::Integer64: return "Integer";
    case Accepts::Number: return "Number";
    case Accepts::Float: return "Float";
    case Accepts::Pointer: return "Pointer";
    case Accepts::SharedPointer: return "SharedPointer";
    case Accepts::Tensor: return "Tensor";
    case Accepts::Region: return "Tile";
    case Accepts::Constant: return "Constant";
    case Accepts::Text: return "str";
    case Accepts::RegistersIn:
    case Accepts::RegistersOut:
    case Accepts::RegistersInOut: return "Registers";
    case Accepts::TensorMap: return "Value";
  }
  return "Any";
}

Text type_of(Gives gives) {
  switch (gives) {
    case Gives::Anything: break;
    case Gives::Nothing: return "None";
    case Gives::Value: return "Value";
    case Gives::Tensor: return "Tensor";
    case Gives::DType: return "DType";
    case Gives::Type: return "Type";
    case Gives::Layout: return "Layout";
    case Gives::Axis: return "Axis";
    case Gives::Pool: return "Pool";
    case Gives::Loop: return "Loop";
    case Gives::Options: return "Options";
    case Gives::Decorator: return "Decorator";
    case Gives::Context: return "Context";
  }
  return "Any";
}

Gives result_of(const Operator& row) {
  if (row.form == Operator::Form::Region) return Gives::Context;
  if (std::holds_alternative<returns::TypeArgument>(row.result)) return Gives::Anything;
  return std::holds_alternative<returns::Nothing>(row.result) ? Gives::Nothing : Gives::Value;
}

Json to_json(const Parameter::Literal& literal) {
  return std::visit([](const auto& value) { return Json(value); }, literal);
}

Json entry_of(Text path, const Signature& signature, Text summary, Gives gives) {
  Json entry{{"path", path},
             {"summary", summary},
             {"gives", type_of(gives)},
             {"parameters", Json::array()},
             {"takes_keywords", signature.takes_keywords}};
  for (const auto& [name, required] : signature.slots)
    entry["parameters"].push_back({{"name", name}, {"required", required}});
  if (signature.star) entry["star"] = *signature.star;
  return entry;
}

Json entry_of(const Operator& row) {
  Json entry = entry_of(path_of_operator(row.name), signature_of(row), row.summary, result_of(row));
  for (std::size_t i = 0; const Parameter& parameter : row.parameters) {
    Json& slot = entry["parameters"][i++];
    slot["type"] = type_of(parameter.accepts);
    if (parameter.fallback) slot["default"] = to_json(*parameter.fallback);
    for (const Parameter::Literal& choice : parameter.choices)
      slot["choices"].push_back(to_json(choice));
  }
  if (row.rest) entry["rest"] = type_of(*row.rest);
  if (const auto* dtype = std::get_if<DType>(&row.result)) entry["dtype"] = to_string(*dtype);
  const ElementwiseOperation* elementwise = find_elementwise(row.name);
  if (elementwise != nullptr && elementwise->computes() && row.parameters.size() == 2)
    entry["in_place"] = true;
  if (row.place != Place::Anywhere) entry["place"] = row.place == Place::Host ? "host" : "device";
  if (row.archs.features != Feature::None) entry["archs"] = to_string(row.archs);
  return entry;
}

Json tables() {
  Json all{{"ptx_families", family_names()}};
  for (const Operator* row : Registry::builtin().all()) all["operators"].push_back(entry_of(*row));
  for (const Builtin& builtin : all_builtins()) {
    all["builtins"].push_back(
        entry_of(builtin.name, builtin.signature, builtin.summary, builtin.gives));
  }
  for (const ScalarInfo& scalar : kScalars) all["dtypes"].push_back(scalar.name);
  for (const auto& [other, usual] : tvm::aliases()) all["aliases"][std::string(other)] = usual;
  return all;
}

}  // namespace
}  // namespace flatir::ir::script

int main() { return std::puts(flatir::ir::script::tables().dump().c_str()) < 0 ? 1 : 0; }
