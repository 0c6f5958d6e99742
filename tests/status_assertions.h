// GoogleTest assertions and matchers for absl::Status.
#pragma once

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "gmock/gmock.h"

namespace lockstep {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches an error with `code` whose message contains `text`.
MATCHER_P2(FailsWith, code, text, "") {
  const absl::Status status = StatusOf(arg);
  *result_listener << "whose status is " << status;
  return status.code() == code &&
         std::string(status.message()).find(text) != std::string::npos;
}

inline auto IsBadInput(const std::string& text) {
  return FailsWith(absl::StatusCode::kInvalidArgument, text);
}

}  // namespace lockstep

#define ASSERT_OK(expression) \
  ASSERT_EQ(::lockstep::StatusOf(expression), absl::OkStatus())

#define LOCKSTEP_JOIN_(a, b) a##b
#define LOCKSTEP_RESULT_(line) LOCKSTEP_JOIN_(result_on_line_, line)
// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a declaration.
#define ASSERT_OK_AND_ASSIGN(declaration, ...)     \
  auto LOCKSTEP_RESULT_(__LINE__) = (__VA_ARGS__); \
  ASSERT_OK(LOCKSTEP_RESULT_(__LINE__));           \
  declaration = *std::move(LOCKSTEP_RESULT_(__LINE__))
// NOLINTEND(bugprone-macro-parentheses)
