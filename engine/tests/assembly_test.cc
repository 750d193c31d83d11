// PTX and CUDA that a script spells out: `T.asm`, upstream's `T.ptx`, and `T.cuda.func_call`.

#include <flatir/engine/tests/running.h>

namespace flatir::testing {
namespace {

using namespace ir;
using runtime::Array;

/// A kernel of one warp, whose body starts on line 5.
std::string kernel(std::string_view body, std::string_view dtype = "int32") {
  return fmt::format(
      "@T.function\ndef f(X: T.Tensor((32,), '{0}'), Y: T.Tensor((32,), '{0}')):\n"
      " T.device_entry()\n t = T.thread_id([32])\n{1}\n",
      dtype, body);
}

Numbers each_lane(const std::function<double(int)>& value) {
  Numbers numbers;
  for (int lane = 0; lane < 32; ++lane) numbers.push_back(value(lane));
  return numbers;
}

/// Y, for an X that counts from 0. The script must also survive printing.
Numbers result_of(std::string_view body, DType dtype = int32) {
  const Module module = parse(kernel(body, to_string(dtype)));
  expect_same(parse(must(print_script(module))), module);
  Array x = array(dtype, each_lane([](int lane) { return lane; }));
  Array y = must(Array::zeros(dtype, {32}));
  expect_clean(run(module, {x.view(), y.view()}, checking()));
  return y.to_doubles();
}

/// Of reading, compiling or running.
std::string refusal(std::string_view body, const engine::RunOptions& options = test_options()) {
  if (const Result<Module> read = parse_script(kernel(body)); !read) return failure(read);
  Array x = must(Array::zeros(int32, {32}));
  return error_of(kernel(body), {x.view(), x.view()}, options);
}

TEST(Asm, NumbersOutputsThenUpdatesThenInputs) {
  EXPECT_EQ(result_of(R"( a: T.int32
 b: T.int32 = 100
 T.asm("mul.lo.s32 %0, %2, %3; add.s32 %1, %1, %2;", outputs=[a], inputs=[X[t], T.ptx.imm(3)], updates=[b])
 Y[t] = a * 1000 + b)"),
            each_lane([](int lane) { return (3000 * lane) + 100 + lane; }));
}

TEST(Asm, TakesSpecialRegistersLabelsAndComments) {
  EXPECT_EQ(result_of(R"( for i in T.unroll(2):
  n: T.int32
  T.asm('''.reg .pred more; // "quoted" \\ ??/
   mov.u32 %0, %laneid;
   again: add.s32 %0, %0, 8;
   setp.lt.s32 more, %0, 40;
   @more bra again; // to the end''', outputs=[n])
  T.asm("mov.u32 %0, %%ntid.x;", outputs=[Y[t]])
  Y[t] = Y[t] + n)"),
            each_lane([](int lane) { return 32 + 40 + (lane % 8); }));
}

TEST(Asm, GivesALoneLabelAScopeToo) {
  EXPECT_EQ(result_of(R"( for i in T.unroll(2):
  T.asm("here: add.s32 %0, %0, 1;", updates=[Y[t]]))"),
            Numbers(32, 2));
}

TEST(Asm, AnInputKeepsItsValueWhileAnEqualUpdateChanges) {
  EXPECT_EQ(result_of(R"( x: T.int32 = 0
 T.asm("add.s32 %0, %0, %1; add.s32 %0, %0, %2;", updates=[x], inputs=[X[t], 0])
 y: T.int32 = X[t]
 T.asm("add.s32 %0, %0, 1; add.s32 %0, %0, %1;", updates=[y], inputs=[y])
 Y[t] = 1000 * x + y)"),
            each_lane([](int lane) { return (1002 * lane) + 1; }));
}

TEST(Asm, CarriesPredicatesBytesHalvesAndWideWords) {
  EXPECT_EQ(result_of(R"( odd: T.bool
 T.asm("setp.ne.s32 %0, %1, 0;", outputs=[odd], inputs=[X[t] & 1])
 small: T.int8
 T.asm("selp.b16 %0, %1, 7, %2;", outputs=[small], inputs=[T.int8(-5), odd])
 twice: T.float16
 T.asm("add.f16 %0, %1, %1;", outputs=[twice], inputs=[T.float16(X[t])])
 wide: T.uint128
 T.ptx.mov.b128(wide, 1, T.uint64(t))
 high: T.uint64
 T.ptx.mov.b128(T.ptx.SINK, high, wide)
 Y[t] = T.int32(small) + 100 * T.int32(twice) + 10000 * T.int32(high))"),
            each_lane([](int lane) { return (lane % 2 != 0 ? -5 : 7) + (10200 * lane); }));
}

TEST(Asm, SettlesAResultsPlaceBeforeItChangesTheIndex) {
  EXPECT_EQ(result_of(R"( bytes = T.alloc_local((2,), "int8")
 bytes[0] = 0
 bytes[1] = 0
 i: T.int8 = 0
 T.asm("mov.b16 %0, 1; mov.b16 %1, 9;", outputs=[i, bytes[i]])
 Y[t] = T.int32(bytes[0]) * 10 + T.int32(bytes[1]))"),
            Numbers(32, 90));
}

TEST(Asm, WritesThroughAnAddressThatBecameAnInteger) {
  engine::RunOptions copying = test_options();
  copying.simulate_copies = true;
  Array x = must(Array::zeros(int32, {32}));
  Array y = must(Array::zeros(int32, {32}));
  const Module module = parse(kernel(R"( v: T.int32
 T.ptx.ld.global_.s32(v, X.ptr_to([t]))
 T.asm("st.global.s32 [%0], %1;", inputs=[T.reinterpret("uint64", Y.ptr_to([t])), v + 5]))"));
  engine::Program program = must(engine::Program::load(module, copying));
  const std::vector<runtime::Argument> arguments{x.view(), y.view()};
  expect_clean(program.run("f", arguments, nullptr, std::array<std::size_t, 1>{0}));
  EXPECT_EQ(y.to_doubles(), Numbers(32, 5));
  EXPECT_TRUE(program.run("f", arguments, nullptr, std::array<std::size_t, 1>{1}).failed());
}

TEST(Asm, TheAssemblersComplaintLandsOnTheUsersLine) {
  const std::string rejected = refusal(R"( T.asm("mov.b32 %0, 1;", outputs=[Y[t]])
 T.ptx["add.bogus.s32"](Y[t], X[t], 1))");
  EXPECT_THAT(rejected, HasSubstr("ptxas rejects this: Unknown modifier '.bogus'"));
  EXPECT_THAT(rejected, HasSubstr("<script>:6:2"));
  EXPECT_THAT(refusal(R"( T.asm("not ptx at all"))"), HasSubstr("<script>:5:2"));
}

TEST(Asm, GetsTheFirstTargetThatTakesIt) {
  const Module module = parse(kernel(" T.ptx.tcgen05.fence__after_thread_sync()"));
  EXPECT_EQ(must(engine::compile(module, {.cache_folder = ""})).images()[0].arch, "sm_100a");
  EXPECT_EQ(engine::compile(module, {.arch = Arch::Sm90a, .cache_folder = ""}).error().code,
            Code::Architecture);
}

TEST(Asm, RefusesWhatItCannotHold) {
  EXPECT_THAT(refusal(R"( T.asm("mov.b32 %0, %1;", outputs=[Y[t]]))"),
              HasSubstr("names %1, but it has 1 operands"));
  EXPECT_THAT(refusal(R"( T.asm("mov.b32 %0, 1;", outputs=[t]))"),
              HasSubstr("expected a mutable scalar, or an element"));
  EXPECT_THAT(refusal(R"( T.asm("", inputs=[X]))"), HasSubstr("operand %0 of this PTX must be"));
  EXPECT_THAT(refusal(R"( T.call("tirx.asm", "", "=r,", Y.ptr_to([t])))"),
              HasSubstr("one constraint for each operand"));
  EXPECT_THAT(refusal(" T.ptx.cp.async_.wait_group(X[0])"), HasSubstr("takes a constant here"));
  EXPECT_THAT(refusal(" T.ptx.add.s32(t, 1, 2)"), HasSubstr("no form of `add.s32` takes these 3"));
  EXPECT_THAT(refusal(R"( T.ptx["vadd.s32.s32.s32"](Y[t], 1, 2))"), HasSubstr("T.asm takes any"));
  EXPECT_THAT(refusal(" T.ptx.mov.b32(Y[t], 1.5)"), HasSubstr("give it a type"));
  EXPECT_THAT(refusal(R"( T.ptx.mov(Y[t], 1, "b32"))"), HasSubstr("`b32` is no flag"));
  EXPECT_THAT(refusal(R"( T.ptx.ld(X.data, "int32", 0, "global"))"), HasSubstr("TVM 0.26 prints"));
}

TEST(Asm, OnlyItsResultsCountAsWritten) {
  const std::string_view body = R"( pair = T.alloc_local((2,), "int32")
 T.ptx.mov.b32(pair[0], X[t])
 Y[t] = pair[X[t] + {}])";
  EXPECT_EQ(refusal(replaced(std::string(body), "{}", "0"), checking()), "no error");
  EXPECT_THAT(refusal(replaced(std::string(body), "{}", "1"), checking()),
              HasSubstr("an element of `pair` that nothing wrote"));
}

TEST(Asm, MayBeHandedACopyOfWhatNothingWrote) {
  const std::string head = " unused: T.int32\n low: T.int32 = 3\n high: T.int32 = unused\n";
  EXPECT_EQ(refusal(head + " pair: T.uint64\n T.ptx.mov.b64(pair, low, high)"), "no error");
  EXPECT_THAT(refusal(head + " Y[t] = high"), HasSubstr("an element of `unused` that nothing"));
}

TEST(Asm, GetsAWarpIndexThatTheAssemblerKnowsToBeUniform) {
  const std::string source = R"(@T.function
def f(Y: T.Tensor((4,), 'int32')):
 T.device_entry()
 t = T.thread_id([256])
 warp = T.warp_id([8])
 group = T.warpgroup_id([2])
 if t % 64 == 33:
  T.asm("mad.lo.s32 %0, %1, 10, %2;", outputs=[Y[t // 64]], inputs=[group, warp]))";
  EXPECT_THAT(must(engine::cuda_source(parse(source))), HasSubstr("warp = __shfl_sync("));
  Array y = must(Array::zeros(int32, {4}));
  expect_clean(run(parse(source), {y.view()}, checking()));
  EXPECT_THAT(y.to_doubles(), ElementsAre(1, 3, 15, 17));
}

TEST(Ptx, ThreeSpellingsAreOneInstruction) {
  const auto with = [](std::string_view call) {
    return parse(kernel(fmt::format(" s = T.alloc_shared((2,), 'int32')\n a: T.int32\n {}", call)));
  };
  const Module chained = with(
      "T.ptx.ld.shared__cta.v2.b32(a, T.ptx.SINK, T.ptx.addr(s.data, 8), pred=t, "
      "preserve_dst=True)");
  expect_same(with("T.ptx['ld.shared::cta.v2.b32'](a, T.ptx.SINK, T.ptx.addr(s.data, 8), pred=t, "
                   "preserve_dst=True)"),
              chained);
  expect_same(with("T.ptx.ld(a, T.ptx.addr(T.cuda.cvta_generic_to_shared(s.data), 8), t, '', "
                   "'shared::cta', '', 'v2', 'b32', 'pred,keep,s1')"),
              chained);
  expect_same(with("T.asm('@%3 ld.shared::cta.v2.b32 {%0, _}, [%1+%2];', updates=[a], "
                   "inputs=[T.cuda.cvta_generic_to_shared(s.data), T.ptx.imm(8), T.ptx.pred(t)])"),
              chained);
  EXPECT_THAT(must(print_script(chained)),
              HasSubstr(R"(T.ptx["ld.shared::cta.v2.b32"](a, T.ptx.SINK)"));
}

TEST(Ptx, ReleasedOperatorsKeepTheirNames) {
  const std::string printed =
      must(print_script(parse(kernel(R"( bar = T.alloc_shared((1,), "uint64")
 a: T.uint32
 b: T.uint32
 T.ptx.elect_sync(a, b, 0xFFFFFFFF)
 if T.ptx.elect_sync():
  T.ptx.mbarrier.init(bar.data, 1)
  T.ptx.mbarrier.init.shared.b64(bar.data, 1)
  T.evaluate(T.ptx.mapa(bar.data, 0, "")))"))));
  for (const char* call :
       {R"(T.ptx["elect_sync"](a, b,)", "if T.ptx.elect_sync():", "T.ptx.mbarrier.init(bar.data)",
        R"(T.ptx["mbarrier.init.shared.b64"]()", "T.ptx.mapa(bar.data, 0)"}) {
    EXPECT_THAT(printed, HasSubstr(call));
  }
}

TEST(Ptx, LiteralsTakeTheTypeOfTheirPlace) {
  EXPECT_EQ(result_of(R"( a: T.float32
 T.ptx.fma.rn.f32(a, X[t], 2, 0.5)
 wide: T.uint64
 T.ptx.shl.b64(wide, 3, 33)
 T.ptx.shr.u64(wide, wide, T.uint32(32))
 Y[t] = a + T.float32(wide))",
                      float32),
            each_lane([](int lane) { return (2 * lane) + 6.5; }));
}

TEST(Ptx, LiteralsAreFloatsAmongFloats) {
  EXPECT_EQ(result_of(" T.ptx.add.f16(Y[t], X[t], 1)", float16),
            each_lane([](int lane) { return lane + 1; }));
  EXPECT_EQ(
      result_of(" if t < 16:\n  T.ptx.st.global_.v2.b32(Y.ptr_to([2 * t]), X[t], 1)", float32),
      each_lane([](int lane) { return lane % 2 == 0 ? lane / 2 : 1; }));
  // An integer that says so is bits, and must print so.
  EXPECT_EQ(result_of(R"( pair: T.uint64
 T.ptx.mov.b64(pair, X[t], T.int32(0x40000000))
 Y[t] = T.cuda.float2_y(pair))",
                      float32),
            Numbers(32, 2));
}

TEST(Ptx, LiteralsTakeTheirOwnTypeWhereAnOpcodeNamesTwo) {
  expect_same(parse(kernel(" T.ptx.slct.b32.f32(Y[t], 7, 9, 1)")),
              parse(kernel(" T.ptx.slct.b32.f32(Y[t], T.int32(7), T.int32(9), T.float32(1))")));
  expect_same(parse(kernel(" T.ptx.add.f32.f16(Y[t], 1, 2)", "float32")),
              parse(kernel(" T.ptx.add.f32.f16(Y[t], T.float16(1), T.float32(2))", "float32")));
}

TEST(Ptx, RefusesToTakeAnIntegerForAFloatOrTheReverse) {
  for (const char* body :
       {" T.ptx.add.rn.f32(Y[t], 1, t)", " T.ptx.add.s32(Y[t], 1, T.float32(t))"})
    EXPECT_THAT(refusal(body), HasSubstr("a float does not suit a place for an integer"));
}

TEST(Ptx, AGuardLeavesPreservedResultsAlone) {
  EXPECT_EQ(result_of(R"( v: T.int32 = -1
 T.ptx.ld.global_.s32(v, T.ptx.addr(X.ptr_to([t]), -4), pred=t > 0, preserve_dst=True)
 T.ptx.st.global_.s32(Y.ptr_to([t]), v, pred=t % 3))"),
            each_lane([](int lane) { return lane % 3 == 0 ? 0 : lane - 1; }));
}

TEST(Ptx, AFalseGuardLeavesResultsAlone) {
  for (const char* preserves : {"True", "False"}) {
    EXPECT_EQ(result_of(fmt::format(R"( v: T.int32 = -1
 T.ptx.ld.global_.s32(v, T.ptx.addr(X.ptr_to([t]), -4), pred=t > 0, preserve_dst={})
 T.ptx.st.global_.s32(Y.ptr_to([t]), v, pred=t % 32 != 3))",
                                    preserves)),
              each_lane([](int lane) { return lane == 3 ? 0 : lane - 1; }));
  }
}

TEST(Ptx, WritesOnlyThoseElementsOfAFragmentThatTheThreadHolds) {
  const std::string fragment =
      " a = T.alloc_local((32,), 'int32', layout=T.TileLayout(T.S[32 : 1 @ T.Axis.laneid]))\n";
  EXPECT_EQ(result_of(fragment + R"( T.ptx.mov.b32(a[t], t)
 T.ptx.mov.b32(a[1], 50, pred=t == 1)
 Y[t] = a[t])"),
            each_lane([](int lane) { return lane == 1 ? 50 : lane; }));
  const auto foreign = HasSubstr("writes an element of `a` that another thread holds");
  EXPECT_THAT(refusal(fragment + " T.ptx.mov.b32(a[1], 50)"), foreign);
  EXPECT_THAT(refusal(fragment + " T.ptx.mov.b32(a[X[t]], 50)", checking()), foreign);
}

TEST(Ptx, ABulkSumFlushesSubnormals) {
  EXPECT_EQ(result_of(R"( s = T.alloc_shared((32,), "float32", align=16)
 s[t] = T.Select(t == 0, T.float32(1e-40), X[t])
 T.ptx["fence.proxy.async"]()
 T.cuda.cta_sync()
 if t == 0:
  T.ptx["cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32"](Y.data, s.data, 128)
  T.ptx["cp.async.bulk.commit_group"]()
  T.ptx["cp.async.bulk.wait_group"](0))",
                      float32),
            each_lane([](int lane) { return lane; }));
}

TEST(Ptx, ImmediatesMayComeFromUnrolling) {
  EXPECT_EQ(result_of(R"( total: T.int32 = 0
 for i in T.unroll(4):
  v: T.int32
  T.ptx.ld.global_.s32(v, T.ptx.addr(X.data, 4 * (i + 1)))
  total += v
 Y[t] = total)"),
            Numbers(32, 1 + 2 + 3 + 4));
}

/// Each is what the PTX manual's syntax for the instruction gives. `w`, `h`, `q`, `f` and `b` are
/// scalars of 32, 16, 64, 32 and 8 bits, and `g` is a pointer.
TEST(Ptx, TheTableSpellsOperandsAsTheManualDoes) {
  const std::pair<const char*, const char*> forms[] = {
      {"['mov.b64'](q, w, w)", "mov.b64 %0, {%1, %2};"},
      {"['mov.b64'](w, w, q)", "mov.b64 {%0, %1}, %2;"},
      {"['setp.lt.s32'](w, w, w, w)", "setp.lt.s32 operand_0|operand_1, %2, %3;"},
      {"['setp.lt.and.s32'](w, w, w, True)", "setp.lt.and.s32 operand_0, %1, %2, operand_3;"},
      {"['cvt.rn.satfinite.e2m1x2.f32'](b, f, f)", "e2m1x2.f32 operand_0, %1, %2;"},
      {"['atom.global.cas.b32'](w, g, 1, 2)", "cas.b32 %0, [%1], %2, %3;"},
      {"['atom.shared.add.u32'](w, w)", "add.u32 _, [%0], %1;"},
      {"['mbarrier.arrive.shared.b64'](q, w)", "b64 %0, [%1];"},
      {"['mbarrier.arrive.shared.b64'](w, 2)", "b64 _, [%0], %1;"},
      {"['cp.async.ca.shared.global'](w, g, 16, T.ptx.pred(w))", "[%0], [%1], 16, operand_2;"},
      {"['cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
       ".multicast::cluster.L2::cache_hint'](w, g, 0, 0, w, 3, q)",
       "[%0], [%1, {%2, %3}], [%4], %5, %6;"},
      {"['st_async.shared::cluster.mbarrier::complete_tx::bytes.v2.b32'](w, w, w, w)",
       "st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%0], {%1, %2}, [%3];"},
      {"['mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32'](*[w for _ in range(14)])",
       "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};"},
      {"['mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64'](d, d, d, d, d, d)",
       "{%0, %1}, {%2}, {%3}, {%4, %5};"},
      {"['tcgen05.mma.cta_group::1.kind::f16'](w, w, q, w, 0, 0, 0, 0, True)",
       "[%0], [%1], %2, %3, {%4, %5, %6, %7}, operand_8;"},
      {"['tcgen05.ld.sync.aligned.16x32bx2.x2.b32'](w, w, w, 8)", "{%0, %1}, [%2], 8;"},
      {"['bar.red.popc.u32'](w, 0, 32, True)", "u32 %0, %1, %2, operand_3;"},
  };
  std::string body =
      " w: T.uint32 = 0\n q: T.uint64 = 0\n f: T.float32 = 0\n d: T.float64 = 0\n b: T.uint8 = 0\n"
      " g = T.meta_var(X.data)\n";
  for (const auto& [call, text] : forms) body += fmt::format(" T.ptx{}\n", call);
  const Module module = parse(kernel(body));
  expect_same(parse(must(print_script(module))), module);
  const engine::CompileOptions options{.arch = Arch::Sm100a, .cache_folder = ""};
  const std::string cuda = must(engine::cuda_source(module, options));
  for (const auto& [call, text] : forms) EXPECT_THAT(cuda, HasSubstr(text)) << call;
  EXPECT_EQ(failure(engine::compile(module, options)), "no error");
}

TEST(Snippet, IsDefinedOnceAndCalledInOrder) {
  EXPECT_EQ(result_of(R"( code = T.meta_var('''
#define STEP 10
__device__ int32_t bump(int* counter, uint by) { return *counter += by * STEP; }''')
 bump: T.int32 = 0
 first = T.cuda.func_call("bump", T.address_of(bump), 1, source_code=code, return_type="int32")
 T.cuda.func_call("bump", T.address_of(bump), t, source_code=code)
 Y[t] = first * 1000 + bump)"),
            each_lane([](int lane) { return 10010 + (10 * lane); }));
}

TEST(Snippet, DoesNotTakeOverTheScriptsOwnArithmetic) {
  EXPECT_EQ(
      result_of(R"( code = T.meta_var("__device__ int floor_div(int a, int b) { return a / b; }")
 own = T.cuda.func_call("floor_div", -X[t], X[4], source_code=code, return_type="int32")
 Y[t] = 100 * (-X[t] // X[4]) + own)"),
      each_lane([](int lane) { return (-100 * ((lane + 3) / 4)) - (lane / 4); }));
}

TEST(Snippet, MayCallWhatCudaDefines) {
  EXPECT_EQ(
      result_of(R"( Y[t] = T.cuda.func_call("__popc", X[t], source_code="", return_type="int32"))"),
      each_lane([](int lane) { return std::popcount(static_cast<unsigned>(lane)); }));
}

TEST(Snippet, CannotWriteThroughAReference) {
  for (const char* head :
       {"__device__ void g(int& x)", "template <class T> __device__ void g(T&& x)"}) {
    EXPECT_THAT(refusal(fmt::format(
                    R"( T.cuda.func_call("g", Y[t], source_code="{} {{ x = 1; }}"))", head)),
                HasSubstr("NVRTC rejects this"));
  }
}

TEST(Snippet, ItsErrorsAreTheUsers) {
  const std::string rejected =
      refusal(R"( T.cuda.func_call("g", source_code="\n__device__ void g() { missing(); }"))");
  EXPECT_THAT(rejected, HasSubstr(R"(NVRTC rejects this: identifier "missing" is undefined)"));
  EXPECT_THAT(rejected, HasSubstr("<script>:5:2"));
  EXPECT_THAT(rejected, HasSubstr("line 2 of the snippet"));
  EXPECT_THAT(refusal(R"( T.cuda.func_call("g", 1, source_code="__device__ void g() {}"))"),
              HasSubstr("<script>:5:2"));
}

TEST(Snippet, MayIncludeNoFile) {
  for (const char* directive :
       {"#include <a.h>", "  #  include_next <a.h>", "#/**/include <a.h>", R"(#inc\\\nlude <a.h>)",
        R"(#\\ \r\ninclude <a.h>)", "%:include <a.h>", "#import <a.h>", "#embed <a.h>",
        "#if __has_include(<a.h>)", "?\?=include <a.h>"}) {
    EXPECT_THAT(refusal(fmt::format(R"( T.cuda.func_call("g", source_code="{}"))", directive)),
                HasSubstr("may include no file"))
        << directive;
  }
}

}  // namespace
}  // namespace flatir::testing
