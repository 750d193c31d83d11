#include <flatir/sim/isa/initial_value.h>
#include <flatir/sim/tests/harness.h>

namespace flatir::sim {
namespace {

TEST(Calls, LanesGoThroughATableAndMeetAgain) {
  const std::string ptx = cuda(R"(
      __device__ u32 twice(u32 x) { return 2 * x; }
      __device__ u32 square(u32 x) { return x * x; }
      __device__ u32 next(u32 x) { return x + 1; }
      __device__ u32 (*table[3])(u32) = {twice, square};
      extern "C" __global__ void k(u32* out, int) {
        if (threadIdx.x == 0) table[2] = next;
        __syncthreads();
        out[threadIdx.x] = table[threadIdx.x % 3](threadIdx.x + 10);
        out[6 + threadIdx.x] = __activemask();
      })");
  std::vector<u32> words(12);
  EXPECT_EQ(simulate(launch_on(ptx, words, 6)).text(), "");
  EXPECT_THAT(words, ElementsAre(20, 121, 13, 26, 196, 16, 63, 63, 63, 63, 63, 63));
}

TEST(Calls, VirtualFunctionsCallEachOther) {
  const std::string ptx = cuda(R"(
      struct Shape { __device__ virtual u32 sides() const { return 0; } };
      struct Square : Shape { __device__ u32 sides() const override { return 4; } };
      struct Prism : Shape {
        const Shape* base;
        __device__ u32 sides() const override { return base->sides() + 2; }
      };
      extern "C" __global__ void k(u32* out, int nested) {
        Shape circle; Square square; Prism prism, outer;
        prism.base = &square, outer.base = nested ? static_cast<Shape*>(&prism) : &circle;
        const Shape* shapes[] = {&circle, &square, &prism, &outer};
        out[threadIdx.x] = shapes[threadIdx.x]->sides();
      })");
  std::vector<u32> words(4);
  EXPECT_EQ(simulate(launch_on(ptx, words, 4)).text(), "");
  EXPECT_THAT(words, ElementsAre(0, 4, 6, 2));
  EXPECT_THAT(simulate(launch_on(ptx, words, 4, 1)).text(), HasSubstr("recursion is not modelled"));
}

TEST(Calls, APointerMustNameAFunctionThatFitsAndIsModelled) {
  const std::string ptx = cuda(R"(
      __device__ u32 plain(u32 x) { return x + 1; }
      __device__ u32 wide(u64 x) { return x >> 32; }
      __device__ u32 odd(u32 x) { PTX("pmevent 1;"); return x; }
      extern "C" __global__ void k(u32* out, int at) {
        void* table[] = {(void*)plain, (void*)wide, nullptr, (void*)odd};
        out[0] = reinterpret_cast<u32 (*)(u32)>(table[at])(6);
      })");
  std::vector<u32> words(1);
  const auto run = [&](int at) { return simulate(launch_on(ptx, words, 1, at)); };
  EXPECT_EQ(run(0).text(), "");
  EXPECT_EQ(words[0], 7);
  EXPECT_EQ(run(1).names(), "misuse");
  EXPECT_THAT(run(2).text(), HasSubstr("a call of 0x0, where the module has no function"));
  EXPECT_THAT(run(3).text(), HasSubstr("cannot simulate `pmevent`"));
}

TEST(Calls, AGuardPicksTheLanesAndEveryCopyHasTheSameSharedVariable) {
  const std::string ptx = R"(.version 9.0 .target sm_80 .address_size 64
      .func (.param .b32 old) swap(.param .b32 new) {
        .shared .align 4 .b32 cell; .reg .b32 r;
        ld.param.b32 r, [new]; atom.shared.exch.b32 r, [cell], r; st.param.b32 [old], r;
        ret;
      }
      .entry k(.param .u64 out, .param .u32 number) {
        .reg .b32 t, r; .reg .b64 at, f; .reg .pred p; .param .b32 in; .param .b32 result;
        mov.u32 t, %tid.x; ld.param.u64 at, [out]; mad.wide.u32 at, t, 4, at; mov.u64 f, swap;
        add.u32 r, t, 10; st.param.b32 [in], r; st.param.b32 [result], 0;
        setp.eq.u32 p, t, 1; @p call (result), swap, (in);
        st.param.b32 [result], 0; bar.sync 0;
        known: .calltargets swap;
        setp.ne.u32 p, t, 2; @!p call (result), f, (in), known;
        ld.param.b32 r, [result]; st.global.b32 [at], r;
      })";
  std::vector<u32> words(4);
  EXPECT_EQ(simulate(launch_on(ptx, words, 4)).text(), "");
  EXPECT_THAT(words, ElementsAre(0, 0, 11, 0));
}

TEST(Calls, AKernelsParameterNeedsASize) {
  const Trial trial = simulate({.ptx = ".version 9.0 .target sm_80 .entry k(.param .b8 none[0]) {}",
                                .arguments = {Value{}}});
  EXPECT_THAT(trial.text(), HasSubstr("the parameter `none` has no size"));
}

TEST(InitialValues, APackedStructHoldsAddressesByteByByte) {
  const std::string ptx = cuda(R"(
      __device__ u32 numbers[2] = {3, 5};
      __device__ u32 twice(u32 x) { return 2 * x; }
      #pragma pack(1)
      struct Packed { char tag; u32* number; u32 (*function)(u32); };
      __device__ Packed packed = {1, numbers + 1, twice};
      extern "C" __global__ void k(u32* out, int) { out[0] = packed.function(*packed.number); })");
  ASSERT_THAT(ptx, HasSubstr("0xFF00(generic(numbers)+4)"));
  std::vector<u32> words(1);
  EXPECT_EQ(simulate(launch_on(ptx, words, 1)).text(), "");
  EXPECT_EQ(words[0], 10);
}

TEST(InitialValues, AMaskPicksOneByte) {
  const std::string start = ".version 9.0 .target sm_80 .global .u8 bytes[4] = ";
  const ptx::Module module =
      must(ptx::parse(start + "{0xFF(1000 + 546), 0xFF00(131187), 0xFF0000(131187)};"));
  std::vector<u8> bytes(4, 0xEE);
  must(initialise(module.variables.at("bytes"), module, {}, bytes_of(bytes).data()));
  EXPECT_THAT(bytes, ElementsAre(0x0A, 0, 2, 0));
  EXPECT_FALSE(ptx::parse(start + "{0xFF0(1)};"));
}

}  // namespace
}  // namespace flatir::sim
