#include <flatir/support/dynamic_library.h>
#include <flatir/support/tests/testing.h>

namespace flatir::testing {
namespace {

TEST(DynamicLibrary, FindsAFunctionOrNamesWhatIsMissing) {
  const DynamicLibrary math = must(DynamicLibrary::open("libm.so.6"));
  EXPECT_EQ(must(math.find<double(double)>("floor"))(2.5), 2);
  EXPECT_THAT(failure(math.find<void()>("absent")), HasSubstr("/libm.so.6 has no absent"));
  EXPECT_THAT(failure(DynamicLibrary::open("libflatir_absent.so")),
              HasSubstr("libflatir_absent.so"));
}

}  // namespace
}  // namespace flatir::testing
