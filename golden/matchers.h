#pragma once

// GoogleTest matchers for a user's own tests, which bring GoogleMock along themselves.

#include <flatir/golden/compare.h>
#include <flatir/golden/diff.h>
#include <flatir/ir/dump.h>

#include <gmock/gmock.h>

namespace flatir::golden {

/// `EXPECT_THAT(function.body(), DumpsAs("SeqStmt\n..."))`, for any node.
MATCHER_P(DumpsAs, expected, "has the expected tree") {
  const std::string actual = ir::dump(arg);
  if (actual == expected) return true;
  *result_listener << "whose tree differs at `" << first_changed_node(expected, actual) << "`\n"
                   << diff_lines(expected, actual);
  return false;
}

/// `EXPECT_THAT(actual, TensorMatches(std::cref(expected), Ulps{2}))`, for two `runtime::Array`s.
MATCHER_P2(TensorMatches, reference, tolerance, "matches the expected tensor") {
  const runtime::Array& expected = reference;
  if (arg.shape() != expected.shape() || arg.size() != expected.size()) {
    *result_listener << "whose shape is " << runtime::shape_text(arg.shape()) << ", not "
                     << runtime::shape_text(expected.shape());
    return false;
  }
  const std::optional<Mismatch> mismatch = compare(arg, expected, tolerance);
  if (!mismatch) return true;
  *result_listener << "in which " << mismatch->summary;
  for (const std::string& row : mismatch->map.rows) *result_listener << '\n' << row;
  return false;
}

}  // namespace flatir::golden
