#include <flatir/support/npy.h>
#include <flatir/support/tests/testing.h>

namespace flatir::testing {
namespace {

using namespace std::string_literals;

/// A file laid out as NumPy's format description says, with its data aligned to 16 bytes.
std::string npy(std::string header, std::string_view data, int version = 1) {
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  while ((8 + length_bytes + header.size() + 1) % 16 != 0) header += ' ';
  header += '\n';
  std::string length(length_bytes, '\0');
  length[0] = static_cast<char>(header.size());
  return "\x93NUMPY"s + static_cast<char>(version) + '\0' + length + header + std::string(data);
}

std::string header(std::string_view type, std::string_view shape, bool fortran = false) {
  return fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}", type,
                     fortran ? "True" : "False", shape);
}

Result<NpyArray> parse(std::string_view file) { return parse_npy(Bytes::copy_of(file)); }

TEST(Npy, SharesTheBytesOfANativeArrayInEveryVersion) {
  for (const int version : {1, 2, 3}) {
    const Bytes file = Bytes::copy_of(npy(header("<i2", "(1, 2)"), "abcd", version));
    const NpyArray array = must(parse_npy(file));
    EXPECT_EQ(array.kind, 'i');
    EXPECT_EQ(array.item_size, 2);
    EXPECT_THAT(array.shape, ElementsAre(1, 2));
    EXPECT_EQ(array.data.data(), file.data() + file.size() - 4);
  }
}

TEST(Npy, SwapsBigEndianItems) {
  EXPECT_EQ(must(parse(npy(header(">u4", "(2,)"), "abcdefgh"))).data.view(), "dcbahgfe");
}

TEST(Npy, TransposesFortranOrder) {
  EXPECT_EQ(must(parse(npy(header("|u1", "(2, 3)", true), "adbecf"))).data.view(), "abcdef");
  EXPECT_EQ(must(parse(npy(header("|u1", "(2, 2, 2)", true), "04261537"))).data.view(), "01234567");
  EXPECT_EQ(must(parse(npy(header(">i2", "(2, 2)", true), "AaCcBbDd"))).data.view(), "aAbBcCdD");
}

TEST(Npy, ReadsScalarsEmptyArraysAndOtherWritersHeaders) {
  EXPECT_EQ(must(parse(npy(header("<V2", "()"), "ab"))).data.view(), "ab");
  EXPECT_EQ(must(parse(npy(header("<f8", "(0, 3)", true), ""))).data.size(), 0);
  const std::string terse = R"({"shape":(2L,),"descr":"|b1","fortran_order":False})";
  EXPECT_THAT(must(parse(npy(terse, "\1\0"s))).shape, ElementsAre(2));
}

TEST(Npy, RefusesWhatIsNotAnArrayOfNumbers) {
  EXPECT_THAT(failure(parse(npy(header("|O", "(1,)"), "pickle"))), HasSubstr("pickled"));
  EXPECT_THAT(failure(parse(npy(header("<c8", "()"), "12345678"))), HasSubstr("'<c8'"));
  EXPECT_THAT(failure(parse(npy("{'descr': [('a', '<i4')]}", ""))), HasSubstr("records"));
  EXPECT_THAT(failure(parse(npy(header("<f4", "(-1,)"), ""))), HasSubstr("malformed"));
  EXPECT_THAT(failure(parse(npy(header("<f4", "(4294967296, 4294967296)"), ""))),
              HasSubstr("malformed"));
  EXPECT_THAT(failure(parse(npy(header("<f4", "()"), "1234", 4))), HasSubstr("version 4"));
  EXPECT_THAT(failure(parse("PK\3\4")), HasSubstr("savez"));
}

TEST(Npy, RefusesEveryPrefixOfAFile) {
  const std::string file = npy(header("<f4", "(2,)"), "12345678");
  for (std::size_t size = 6; size < file.size(); ++size) {
    EXPECT_THAT(failure(parse(file.substr(0, size))), HasSubstr("cut off")) << size;
  }
}

TEST(Npy, WritesWhatNumpyWrites) {
  // numpy.save of numpy.array([1, 2], "int16").
  const std::string expected =
      "\x93NUMPY\1\0v\0{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }"s +
      std::string(60, ' ') + "\n\1\0\2\0"s;
  EXPECT_EQ(serialize_npy({'i', 2, {2}, Bytes::copy_of("\1\0\2\0"s)}), expected);
}

TEST(Npy, NamesTheFileInErrors) {
  ScratchFolder folder;
  EXPECT_THAT(failure(read_npy(folder.write("a.npy", "1,2"))), HasSubstr("a.npy: this is not"));
}

}  // namespace
}  // namespace flatir::testing
