#pragma once

// Upstream's table-driven `T.ptx`, in its three spellings:
//
//   T.ptx.ld.global_.v2.f32(x, y, p)                    in source
//   T.ptx["ld.global.v2.f32"](x, y, p)                  in source, and as flatir prints it
//   T.ptx.ld(x, y, p, "", "global", "v2", "f32", "")    as upstream prints it

#include <flatir/script/evaluate/object.h>
#include <flatir/script/evaluate/signature.h>

namespace flatir::ir::script {

struct Evaluator;

namespace tvm {

/// The path of `T.ptx[opcode]`.
[[nodiscard]] Path ptx_path(Evaluator& script, Text opcode);

/// `std::nullopt` if the call is not of that kind. Operators and built-ins have some of the same
/// names, such as `T.ptx.mapa`, and keep every call that fits no form in the table.
Result<std::optional<Object>> call_ptx(Evaluator& script, Text path, const Invocation& call);

}  // namespace tvm

}  // namespace flatir::ir::script
