// What kernels written for Apache TVM use around their PTX: helpers, attributes and tensor maps.

#include <flatir/engine/arguments.h>
#include <flatir/engine/tests/running.h>
#include <flatir/ir/builtins.h>

namespace flatir::testing {
namespace {

using namespace ir;
using runtime::Array;

Module parse_and_reprint(std::string_view source) {
  const Module module = parse(source);
  expect_same(parse(must(print_script(module))), module);
  return module;
}

std::string prim_func(std::string_view body, DType dtype = uint64) {
  return fmt::format(
      "@T.prim_func\ndef f(Y: T.Buffer((64,), '{}')):\n T.device_entry()\n"
      " t = T.thread_id([64])\n{}\n",
      to_string(dtype), body);
}

/// The first `count` elements of Y, after 64 threads have run the body.
std::vector<std::uint64_t> words_of(std::string_view body, int count) {
  Array y = must(Array::zeros(uint64, {64}));
  expect_clean(run(parse_and_reprint(prim_func(body)), {y.view()}, checking()));
  std::vector<std::uint64_t> words(count);
  for (int i = 0; i < count; ++i) words[i] = y[i].bits;
  return words;
}

TEST(Helpers, PackAndConvertFloats) {
  // In binary32, 1 is 0x3F800000 and -2 is 0xC0000000. In e4m3, 1 is 0x38.
  EXPECT_THAT(words_of(R"( if t == 0:
  pair = T.cuda.make_float2(T.float32(t + 1), -2.0)
  Y[0] = pair
  Y[1] = T.cuda.float_as_uint(T.cuda.float2_y(pair) * T.cuda.float2_x(pair))
  Y[2] = T.cuda.float22bfloat162_rn_from_float2(pair)
  Y[3] = T.cuda.bfloat1622float2(T.cuda.float22bfloat162_rn(1.0, -2.0))
  Y[4] = T.cuda.fp8x4_e4m3_from_float4(1.0, 2.0, -1.0, 0.0)
  Y[5] = T.cuda.fmul2_rn(pair, T.cuda.fadd2_rn(pair, pair))
  Y[6] = T.cuda.hmax2(0x3F80C000, 0x40003F80)
  floats = T.alloc_local((2,), "float32")
  floats[0] = T.cuda.uint_as_float(0x3F800000)
  floats[1] = T.cuda.fdividef(-4.0, 2.0)
  halves: T.uint32
  T.cuda.float22half2(T.address_of(halves), floats.data)
  Y[7] = halves
  Y[8] = T.popcount(T.int8(t - 1)) + 100 * T.cuda.ffs_u32(t + 8))",
                       9),
              ElementsAre(0xC00000003F800000, 0xC0000000, 0xC0003F80, 0xC00000003F800000, 0xB84038,
                          0x4100000040000000, 0x40003F80, 0xC0003C00, 408));
}

TEST(Helpers, EncodeDescriptorsByTheManualsFields) {
  EXPECT_THAT(words_of(R"( s = T.alloc_shared((2048,), "uint8", align=1024)
 if t == 0:
  matrix: T.uint64
  base = T.uint64(T.cuda.cvta_generic_to_shared(s.data) >> 4)
  T.cuda.tcgen05.encode_matrix_descriptor(T.address_of(matrix), s.ptr_to([1024]), 1, 64, 3)
  Y[0] = matrix - base
  T.cuda.wgmma.encode_matrix_descriptor(T.address_of(matrix), s.data, 1, 64, 1)
  Y[1] = matrix - base
  shape: T.uint32
  T.cuda.tcgen05.encode_instr_descriptor(T.address_of(shape), "float32", "bfloat16", "bfloat16", 128, 256, 16, T.bool(False), T.bool(True))
  Y[2] = shape
  T.cuda.tcgen05.encode_instr_descriptor_block_scaled(T.address_of(shape), "float32", "float4_e2m1fn", "float4_e2m1fn", "float8_e8m0fnu", "float8_e8m0fnu", 0, 0, 256, 64, 64, False, False)
  T.cuda.runtime_instr_desc(T.address_of(shape), 2)
  Y[3] = shape
  Y[4] = T.cuda.get_tmem_addr(T.uint32(0x1FFFF), 32, 2))",
                       5),
              ElementsAre(64 | 1ULL << 16 | 64ULL << 32 | 1ULL << 46 | 2ULL << 61,
                          1ULL << 16 | 64ULL << 32 | 3ULL << 62,
                          1U << 4 | 1U << 7 | 1U << 10 | 1U << 16 | 32U << 17 | 8U << 24,
                          2U << 4 | 1U << 7 | 1U << 10 | 8U << 17 | 1U << 23 | 2U << 27 | 2U << 29,
                          0x210001));
}

TEST(Helpers, RefuseADescriptorThatNoInstructionHas) {
  for (const auto& [call, message] : std::vector<std::pair<const char*, const char*>>{
           {"(Y.data, 'float32', 'float16', 'float8_e4m3fn', 128, 64, 16", "these two types"},
           {"(Y.data, 'float32', 'float16', 'float16', 128, 64, 64", "no such K"},
           {"_block_scaled(Y.data, 'float32', 'float4_e2m1fn', 'float4_e2m1fn', 'float8_e4m3fn', "
            "'float8_e8m0fnu', 0, 0, 128, 64, 64",
            "one type of scale"}}) {
    EXPECT_THAT(failure(parse_script(prim_func(fmt::format(
                    " T.cuda.tcgen05.encode_instr_descriptor{}, False, False)", call)))),
                HasSubstr(message));
  }
}

// Apache TVM's helpers are C functions, so an operand is first converted to the parameter's type.
TEST(Helpers, ConvertTheirOperandsAsCDoes) {
  EXPECT_THAT(words_of(R"( anyone = T.cuda.any_sync(0xFFFFFFFF, T.float32(t) / 128.0)
 if t == 1:
  Y[0] = anyone
  Y[1] = T.uint64(T.cuda.half2float(T.float32(2048 + t)))
  Y[2] = T.uint64(T.cuda.bfloat162float(256 + t)))",
                       3),
              ElementsAre(0, 2048, 256));
}

TEST(Helpers, WorkAcrossThreads) {
  EXPECT_THAT(words_of(R"( scratch = T.alloc_shared((2,), "int32")
 in_block = T.cuda.cta_sum(t, 2, scratch.data)
 in_eight = T.cuda.warp_max(t, 8)
 before = T.tvm_warp_shuffle_up(T.tvm_warp_activemask(), t, 2, 32, 32)
 thirds = T.cuda.ballot_sync(0xFFFFFFFF, t % 32 == 3)
 least = T.cuda.reduce_min_sync_u32(0xFFFFFFFF, t)
 everyone = T.cuda.syncthreads_and(t < 63)
 T.cuda.atomic_add(Y.ptr_to([0]), T.uint64(t))
 T.cuda.iket.range_end(T.cuda.iket.range_start("work"))
 if t == 42:
  Y[1] = in_block
  Y[2] = in_eight
  Y[3] = before
  Y[4] = thirds
  Y[5] = least
  Y[6] = everyone
  Y[7] = T.cuda.mov_sreg(32, "laneid")
  T.cuda.atomic_cas(Y.ptr_to([8]), T.uint64(0), T.uint64(9)))",
                       9),
              ElementsAre(2016, 2016, 47, 40, 8, 32, 0, 10, 9));
}

TEST(Helpers, AnAtomicWorksInTheTypeOfItsMemory) {
  EXPECT_THAT(words_of(R"( real = T.decl_buffer((64,), "float64", data=Y.data)
 signed = T.decl_buffer((64,), "int64", data=Y.data)
 T.cuda.atomic_add(real.ptr_to([0]), 1)
 T.cuda.atomic_add(signed.ptr_to([1]), -1)
 T.cuda.atomic_cas(signed.ptr_to([2]), 0, -1))",
                       3),
              ElementsAre(std::bit_cast<std::uint64_t>(64.0), UINT64_MAX - 63, UINT64_MAX));
  EXPECT_THAT(failure(parse_script(prim_func(" T.cuda.atomic_add(Y.data, t)", float32))),
              HasSubstr("is given int32 for a pointer to float32"));
}

TEST(Helpers, ALoadHappensOnlyWhereItsConditionHolds) {
  Array x = array(int16, {-1, -2, -3});
  Array y = must(Array::zeros(int32, {4}));
  expect_clean(run(parse_and_reprint(R"(
@T.prim_func
def f(X: T.Buffer((3,), "int16"), Y: T.Buffer((4,), "int32")):
    T.device_entry()
    t = T.thread_id([4])
    Y[t] = T.if_then_else(t < 3, T.cuda.ldg(T.ptr_byte_offset(X.data, 2 * t), "int16"), T.int16(7))
)"),
                   {x.view(), y.view()}, checking()));
  EXPECT_THAT(y.to_doubles(), ElementsAre(-1, -2, -3, 7));
}

TEST(Helpers, WaitForABarrierAndForAFlag) {
  EXPECT_THAT(words_of(R"( bar = T.alloc_shared((2,), "uint64")
 if t == 0:
  T.ptx.mbarrier.init.shared.b64(bar.data, 1)
 T.cuda.cta_sync()
 if t == 32:
  Y[0] = 7
  T.ptx.st.release.gpu.global_.u64(Y.ptr_to([1]), 1)
  T.cuda.mbarrier_wait(T.cuda.cvta_generic_to_shared(bar.data), 0)
  Y[3] = Y[2] + 1
 if t == 0:
  seen: T.uint64
  T.cuda.wait_until(seen, Y.ptr_to([1]), lambda flag: flag == 1, backoff_ns=20)
  Y[2] = Y[0] + seen
  T.ptx.mbarrier.arrive.shared.b64(bar.data))",
                       4),
              ElementsAre(7, 1, 8, 9));
}

TEST(Helpers, AFailedConditionTrapsOnItsLine) {
  Array y = must(Array::zeros(uint64, {64}));
  EXPECT_EQ(error_of(prim_func(" T.cuda.trap_when_assert_failed(Y[t] == 0)"), {y.view()}),
            "no error");
  EXPECT_THAT(error_of(prim_func(" T.cuda.trap_when_assert_failed(Y[t] == 1)"), {y.view()}),
              HasSubstr("<script>:5:2"));
}

TEST(Printout, DataIsWhereAViewsOffsetCountsFrom) {
  const std::string_view body = R"( pool = T.alloc_buffer((0,), "uint8", scope="shared.dyn")
 words = T.decl_buffer((8,), "uint64", data=pool.data, scope="shared.dyn")
 late = T.decl_buffer((4,), "uint64", data=pool.data, elem_offset=4, scope="shared.dyn")
 retyped = late.view("int64")
 again = T.decl_buffer((2,), "uint64", data=retyped.data, elem_offset=1, scope="shared.dyn")
 if t < 8:
  words[t] = t
 T.cuda.cta_sync()
 if t > 0:
  return 0
 Y[0] = again[0]
 Y[1] = T.decl_buffer((2,), "uint64", data=T.ptr_byte_offset(T.address_of(late[0]), 16, T.type_annotation("uint64")))[0])";
  EXPECT_THAT(words_of(body, 2), ElementsAre(1, 6));

  // In our own functions it is the view's first element.
  Array y = must(Array::zeros(uint64, {64}));
  const std::string own =
      replaced(replaced(prim_func(body), "T.prim_func", "T.function"), "return 0", "return");
  expect_clean(run(parse(own), {y.view()}, checking()));
  EXPECT_EQ(y[0].bits, 5);
}

TEST(Printout, APoolHasThePrintedSize) {
  const auto shared_bytes = [](int printed) {
    const Module module = parse_and_reprint(prim_func(fmt::format(
        R"( pool = T.alloc_buffer((0,), "uint8", scope="shared.dyn")
 words = T.decl_buffer((64,), "uint64", data=pool.data, scope="shared.dyn")
 with T.attr({{"tirx.dyn_smem_bytes": T.int64({})}}):
  T.evaluate(0))",
        printed)));
    return must(must(engine::lower(module)).module["f_kernel"]).attrs().integer(attr::kSharedBytes);
  };
  for (const int printed : {128, 512, 4096}) EXPECT_EQ(shared_bytes(printed), printed);
}

TEST(Printout, AttributesBoundTheLaunch) {
  const std::string source = R"(@T.prim_func
def f(Y: T.Buffer((64,), "int32")):
 T.func_attr({"tirx.cuda_arch": "sm_100f", "tirx.kernel_launch_params": ["tirx.use_programtic_dependent_launch"]})
 T.attr({"tirx.device_entry": T.bool(True), "tirx.launch_bounds_min_blocks_per_sm": 3})
 block = T.cta_id([2])
 t = T.thread_id([64])
 with T.attr({"tirx.required_block_size": 1}):
  rank = T.cta_id_in_cluster([2], preferred=[4])
  Y[t] = rank
)";
  const Module module = parse_and_reprint(source);
  const std::string cuda = must(engine::cuda_source(module));
  EXPECT_THAT(cuda, HasSubstr("for sm_100f"));
  EXPECT_THAT(cuda, HasSubstr("__launch_bounds__(64, 3)"));
  EXPECT_THAT(must(print_script(must(engine::lower(module)).module)),
              HasSubstr("programmatic_stream_serialization=1"));
  EXPECT_THAT(must(engine::cuda_source(
                  parse(replaced(source, R"(required_block_size": 1)", R"(max_registers": 93)")))),
              HasSubstr("__maxnreg__(93)"));
}

TEST(Printout, ShapeSymbolsHaveManySpellings) {
  const auto read = [](std::string_view before, std::string_view header, std::string_view top) {
    return parse(
        fmt::format("{}\n@T.prim_func\ndef f{}:\n{}\n A[n - 1, 0] = 1", before, header, top));
  };
  const Module listed = read("", "[n, k](A: T.Buffer((n, 2), strides=(k, 1)))", "");
  const std::string_view quoted = "(A: T.Buffer(('n', 2), strides=('k', 1)))";
  expect_same(read("", quoted, " n = T.int32()"), listed);
  expect_same(read("", quoted, ""), listed);
  expect_same(read("n = TypeVar('n')", quoted, ""), listed);
  expect_same(read("from typing import TypeVar\nn = TypeVar('n')", quoted, ""), listed);
  expect_same(read("", "(a: T.handle)",
                   " n, k = T.int32(), T.int32()\n A = T.match_buffer(a, (n, 2), strides=(k, 1))"),
              listed);
}

/// Loads a box of 2 by 8 floats at row 1 and column 12, through the map `m`.
constexpr std::string_view kLoadBox = R"( T.device_entry()
 t = T.thread_id([16])
 box = T.alloc_shared((16,), "float32", align=128)
 bar = T.alloc_shared((2,), "uint64")
 if t == 0:
  T.ptx.mbarrier.init.shared.b64(bar.data, 1)
  T.ptx.fence.proxy.async_.shared__cta()
  T.ptx.mbarrier.arrive.expect_tx.shared.b64(bar.data, 64)
  T.ptx["cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"](box.data, T.address_of(m), 12, 1, bar.data)
 T.cuda.cta_sync()
 T.cuda.mbarrier_wait(bar.data, 0)
 Y[t] = box[t]
)";

Array counting(std::vector<std::int64_t> shape) {
  Array numbers = must(Array::zeros(float32, std::move(shape)));
  for (int i = 0; i < numbers.size(); ++i) numbers.set(i, Value::from_integer(int32, i));
  return numbers;
}

/// The box of a matrix of 4 by 16 that counts from `first`. Half of it lies outside.
Numbers box_from(double first) {
  Numbers box(16);
  for (int column = 0; column < 4; ++column) {
    box[column] = first + 16 + 12 + column;
    box[8 + column] = first + 32 + 12 + column;
  }
  return box;
}

TEST(TensorMaps, TheHostEncodesThemInEitherSpelling) {
  const auto source = [](std::string_view encoding) {
    return fmt::format(
        "@T.prim_func\ndef f(X: T.Buffer((80,)), Y: T.Buffer((16,))):\n"
        " m: T.let[T.TensorMap()] = T.tvm_stack_alloca('tensormap', 1)\n {}\n{}",
        encoding, kLoadBox);
  };
  const std::string packed =
      "T.call_packed('runtime.cuTensorMapEncodeTiled', m, 'float32', 2, "
      "T.handle_add_byte_offset(X.data, 64), 16, 4, 64, 8, 2, 1, 1, 0, 0, 2, 0)";
  const Module module = parse_and_reprint(source(packed));
  expect_same(
      parse(source("T.tensormap_encode_tiled(m, T.handle_add_byte_offset(X.data, 64), 16, 4, "
                   "64, 8, 2, 1, 1, descriptor_dtype='float32', rank=2, interleave=0, "
                   "swizzle=0, l2_promotion=2, oob_fill=0)")),
      module);
  Array x = counting({80});
  Array y = counting({16});
  expect_clean(run(module, {x.view(), y.view()}, checking()));
  EXPECT_EQ(y.to_doubles(), box_from(16));

  EXPECT_THAT(error_of(source(replaced(packed, "4, 64,", "4, 68,")), {x.view(), y.view()}),
              HasSubstr("68 bytes, which is no multiple of 16"));
  EXPECT_THAT(failure(parse_script(source(replaced(packed, "1, 1, 0,", "1, 0,")))),
              HasSubstr("not the arguments of a tensor map of rank 2"));
  EXPECT_THAT(failure(parse_script(source("T.call_packed('other')"))),
              HasSubstr("expected \"runtime.cuTensorMapEncodeTiled\""));
}

std::string with_map_parameter() {
  return fmt::format("@T.prim_func\ndef f(m: T.TensorMap(), Y: T.Buffer((16,))):\n{}", kLoadBox);
}

TEST(TensorMaps, ACallerPassesOne) {
  const std::string source = with_map_parameter();
  Array x = counting({4, 16});
  Array y = counting({16});
  const auto with = [&](const runtime::TensorMapOptions& options) {
    return error_of(source, {runtime::MappedTensor{x.view(), &options}, y.view()}, checking());
  };
  EXPECT_EQ(with({.box = {2, 8}}), "no error");
  EXPECT_EQ(y.to_doubles(), box_from(0));
  EXPECT_EQ(with({.box = {2, 8}, .shape = {3, 16}, .offset = 64}), "no error");
  EXPECT_EQ(y.to_doubles(), box_from(16));

  EXPECT_THAT(with({.box = {8}}), HasSubstr("disagree on its rank"));
  EXPECT_THAT(with({.box = {2, 8}, .swizzle = 48}), HasSubstr("a swizzle is 0, 32, 64 or 128"));
  EXPECT_THAT(with({.box = {2, 8}, .type = "u8"}), HasSubstr("needs a shape of its own"));
  EXPECT_THAT(error_of(source, {x.view(), y.view()}), HasSubstr("`m` is a tensor, but must be"));
}

TEST(TensorMaps, OneFileIsOneMemoryOnTheCommandLine) {
  const ScratchFolder folder;
  const std::string path = folder / "x.npy";
  must(write_file(path, serialize_npy(counting({16}).to_npy())));
  const Function function = must(parse(with_map_parameter())["f"]);
  const auto make = [&](const std::string& map) {
    return engine::Arguments::make(
        function, {{"m", must(engine::parse_input(map))}, {"Y", engine::File{path}}});
  };
  engine::Arguments arguments = must(make("map:" + path + ",box=2x8,shape=2x8,fill=nan"));
  EXPECT_EQ(must(arguments.tensor("m")), must(arguments.tensor("Y")));
  const auto mapped = std::get<runtime::MappedTensor>(must(arguments.views(function))[0]);
  EXPECT_THAT(mapped.options->box, ElementsAre(2, 8));
  EXPECT_TRUE(mapped.options->fills_with_nan);

  EXPECT_THAT(failure(make(path)), HasSubstr("give it as map:FILE.npy"));
  EXPECT_THAT(failure(engine::parse_input("map:x.npy")), HasSubstr("needs a box"));
  EXPECT_THAT(failure(engine::parse_input("map:x.npy,box=2x")), HasSubstr("takes whole numbers"));
}

}  // namespace
}  // namespace flatir::testing
