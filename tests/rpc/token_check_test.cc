#include "common/rpc/token_check.h"

#include <string>

#include "absl/strings/escaping.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using absl::StatusCode;

StatusCode Call(const std::string& method, const std::string& authorization) {
  return AuthorizeCall(method, authorization,
                       {.client_token = "of-the-client",
                        .worker_token = "of-the-worker",
                        .metrics_token = "of-prometheus"})
      .code();
}

TEST(TokenCheckTest, EachTokenOpensOnlyItsRolesServices) {
  const struct {
    std::string method;
    bool for_client;
    bool for_worker;
  } cases[] = {{"/lockstep.v1.Runs/Submit", true, false},
               {"/lockstep.v1.Workers/Attach", false, true},
               {"/lockstep.v1.Peers/Deliver", false, true},
               {"/grpc.health.v1.Health/Check", true, true},
               {"/lockstep.v1.NotYetWritten/Call", true, false}};
  const auto expected = [](bool allowed) {
    return allowed ? StatusCode::kOk : StatusCode::kPermissionDenied;
  };
  for (const auto& [method, for_client, for_worker] : cases) {
    SCOPED_TRACE(method);
    EXPECT_EQ(Call(method, "Bearer of-the-client"), expected(for_client));
    EXPECT_EQ(Call(method, "Bearer of-the-worker"), expected(for_worker));
    for (const char* header : {"", "Bearer ", "Bearer of-prometheus",
                               "Bearer of-the-clien", "of-the-client"})
      EXPECT_EQ(Call(method, header), StatusCode::kUnauthenticated) << header;
  }
}

TEST(TokenCheckTest, ABrowserSendsTheTokenAsAPassword) {
  EXPECT_TRUE(
      HeaderHasToken("Basic " + absl::Base64Escape("anyone:secret"), "secret"));
  EXPECT_FALSE(
      HeaderHasToken("Basic " + absl::Base64Escape("secret:other"), "secret"));
}

TEST(TokenCheckTest, NothingMatchesATokenThatIsNotSet) {
  EXPECT_FALSE(HeaderHasToken("Bearer ", ""));
  EXPECT_EQ(AuthorizeCall("/lockstep.v1.Runs/Submit", "Bearer ", {}).code(),
            StatusCode::kUnauthenticated);
}

}  // namespace
}  // namespace lockstep
