#include "common/os/mailbox.h"

#include <thread>
#include <utility>
#include <vector>

#include "gtest/gtest.h"

namespace lockstep {
namespace {

TEST(MailboxTest, WhatCanWaitComesLast) {
  Mailbox<int> mailbox;
  mailbox.Post(1, /*can_wait=*/true);
  mailbox.Post(2);
  mailbox.Close();
  mailbox.Post(3);
  EXPECT_EQ(mailbox.Take(), 2);
  EXPECT_EQ(mailbox.Take(), 1);
  EXPECT_EQ(mailbox.Take(), std::nullopt);
}

TEST(MailboxTest, KeepsEachThreadsOrder) {
  constexpr int kItems = 5000;
  Mailbox<std::pair<int, int>> mailbox;
  const auto post = [&](int sender) {
    for (int i = 0; i < kItems; ++i) mailbox.Post({sender, i});
  };
  const std::jthread first(post, 0);
  const std::jthread second(post, 1);
  std::vector<int> next(2);
  for (int i = 0; i < 2 * kItems; ++i) {
    const auto [sender, item] = *mailbox.Take();
    ASSERT_EQ(item, next[sender]++);
  }
  EXPECT_EQ(mailbox.Take(absl::Microseconds(1)), std::nullopt);
}

}  // namespace
}  // namespace lockstep
