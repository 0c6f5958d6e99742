#include "worker/net/shared_queue.h"

#include <unistd.h>

#include <deque>
#include <thread>
#include <vector>

#include "common/protocol/reducer.h"
#include "gmock/gmock.h"

namespace lockstep::worker {
namespace {

v1::PeerMessage NumberedPart(int number, size_t floats) {
  v1::PeerMessage message;
  message.mutable_part()->set_chunk(number);
  message.mutable_part()->set_gradient(
      CopyToCord(std::vector<float>(floats, static_cast<float>(number))));
  return message;
}

class SharedQueueTest : public testing::Test {
 protected:
  bool Send(int number, size_t floats) {
    v1::PeerMessage message = NumberedPart(number, floats);
    if (outbox_->Send(message)) return true;
    EXPECT_EQ(message.part().gradient().size(), floats * sizeof(float));
    return false;
  }

  std::unique_ptr<SharedOutbox> outbox_ = SharedOutbox::Create();
};

TEST_F(SharedQueueTest, NothingIsSentUntilAReceiverHasOpenedIt) {
  EXPECT_FALSE(Send(1, 5));
  const auto inbox = SharedInbox::Open(outbox_->offer());
  EXPECT_FALSE(inbox->Take());
  EXPECT_TRUE(Send(2, 5));
  EXPECT_EQ(inbox->Take().value().part().chunk(), 2);
}

TEST_F(SharedQueueTest, AnOfferFromAnotherHostOpensNothing) {
  v1::SharedMemory offer = outbox_->offer();
  offer.set_id("another");
  EXPECT_EQ(SharedInbox::Open(offer), nullptr);
  offer = outbox_->offer();
  offer.set_file_descriptor(STDERR_FILENO);
  EXPECT_EQ(SharedInbox::Open(offer), nullptr);
}

TEST_F(SharedQueueTest, AMessageKeepsItsRoomAndItsValuesUntilItIsDropped) {
  constexpr size_t kFloats = 6 << 20;  // Two fit.
  auto inbox = SharedInbox::Open(outbox_->offer());
  ASSERT_TRUE(Send(1, kFloats) && Send(2, kFloats));
  std::optional<v1::PeerMessage> first = inbox->Take();
  std::optional<v1::PeerMessage> second = inbox->Take();
  EXPECT_FALSE(Send(3, kFloats));
  second.reset();
  EXPECT_TRUE(Send(3, kFloats));

  inbox.reset();
  outbox_.reset();
  EXPECT_TRUE(first.value().part().gradient() ==
              NumberedPart(1, kFloats).part().gradient());
}

TEST_F(SharedQueueTest, ASleepingReceiverIsWokenOnce) {
  const auto inbox = SharedInbox::Open(outbox_->offer());
  EXPECT_TRUE(outbox_->TakeSleeper()) << "it starts asleep";
  EXPECT_FALSE(outbox_->TakeSleeper());
  inbox->SetSleeping(true);
  EXPECT_TRUE(outbox_->TakeSleeper());
}

TEST_F(SharedQueueTest, MessagesOfAllSizesArriveWholeAndInOrder) {
  constexpr int kMessages = 5000;
  const auto floats_of = [](int number) { return number * 7919 % 3001; };
  const auto inbox = SharedInbox::Open(outbox_->offer());
  const std::jthread sender([&] {
    for (int number = 0; number < kMessages; ++number) {
      while (!Send(number, floats_of(number))) std::this_thread::yield();
    }
  });
  std::deque<v1::PeerMessage> held;
  for (int taken = 0, checked = 0; checked < kMessages;) {
    if (std::optional<v1::PeerMessage> message = inbox->Take()) {
      held.push_back(*std::move(message));
      ++taken;
    }
    if (held.size() < 20 && taken < kMessages) continue;
    EXPECT_TRUE(held.front().SerializeAsString() ==
                NumberedPart(checked, floats_of(checked)).SerializeAsString());
    held.pop_front();
    ++checked;
  }
}

}  // namespace
}  // namespace lockstep::worker
