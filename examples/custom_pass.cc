// Adds an operator and a pass to the pipeline, from outside the library.
#include <flatir/engine/program.h>
#include <flatir/ir/script.h>
#include <flatir/passes/rewriter.h>
#include <flatir/runtime/array.h>

using namespace flatir;
using namespace flatir::ir;

// T.relu(x), which compiles as max(x, 0).
const Operator kRelu{
    .name = "tirx.relu",
    .parameters = {{"x", Accepts::Float}},
    .result = returns::LikeOperand{0},
    .effect = Effect::Pure,
    .lower_call = [](Builder&, Call call) -> Result<Expr> { return max(call.args()[0], 0); }};

// relu(relu(x)) is relu(x).
Result<Function> merge_relus(const Function& function, const passes::Context& context) {
  return passes::rewrite(function, context, [](Builder&, Call call) {
    return call.op_name() == kRelu.name ? as_call(call.args()[0], kRelu.name) : std::nullopt;
  });
}

constexpr std::string_view kScript = R"(
@T.function
def clip(X: T.Tensor((2,), T.float32)):
    T.device_entry()
    i = T.thread_id([2])
    X[i] = T.relu(T.relu(X[i])))";

Result<std::string> run() {
  Registry operators = Registry::builtin();
  FLATIR_TRY(operators.add(kRelu));
  passes::Pipeline pipeline = passes::Pipeline::standard();
  const passes::Pass pass{"merge-relus", "drop repeats", passes::each_function(merge_relus)};
  FLATIR_TRY(pipeline.insert_before("lower-operators", pass));
  const engine::CompileOptions options{.operators = &operators, .pipeline = pipeline};
  const Module module = FLATIR_TRY(parse_script(kScript, {.operators = &operators}));
  runtime::Array x = FLATIR_TRY(runtime::Array::of(float32, {-1, 2}));
  engine::Program program = FLATIR_TRY(engine::Program::load(module, {.compile = options}));
  FLATIR_TRY(program.call("clip", std::array{runtime::Argument(x.view())}));
  return FLATIR_TRY(engine::cuda_source(module, options)) + to_string(x[0]) + ' ' + to_string(x[1]);
}

int main() {
  const Result<std::string> text = run();
  fmt::print("{}\n", text ? *text : render(text.error()));
  return text ? 0 : 1;
}
