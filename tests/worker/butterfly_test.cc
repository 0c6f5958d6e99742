#include "worker/core/butterfly.h"

#include <bit>
#include <vector>

#include "common/base/lane_tree.h"
#include "common/base/random.h"
#include "common/protocol/reducer.h"
#include "gmock/gmock.h"

namespace lockstep::worker {
namespace {

// Some workers, with lanes dealt at random, that add up one chunk. Their
// messages arrive in any order, and some twice.
class ButterflyRun {
 public:
  ButterflyRun(uint64_t seed, int workers, int lanes, int64_t floats)
      : random_(seed, Random::kWeights), peers_(workers), sent_(workers) {
    std::vector<int> counts(workers, lanes / workers);
    for (int i = 0; i < lanes % workers; ++i) ++counts[Below(workers)];
    for (int rank = 0, first = 0; rank < workers; first += counts[rank++]) {
      peers_[rank].set_first_lane(first);
      peers_[rank].set_lane_count(counts[rank]);
    }
    for (int rank = 0; rank < workers; ++rank)
      butterflies_.emplace_back(peers_, rank);
    lanes_.assign(lanes, std::vector<float>(floats));
    for (std::vector<float>& lane : lanes_) {
      for (float& value : lane) value = random_.Signed(draws_++) * 1e4F;
    }
  }

  // The lane tree's sum.
  absl::Cord SumOver(LaneRange subtree) const {
    auto lanes = lanes_;
    std::vector<SubtreeSum<float>> sums;
    for (int lane = subtree.first; lane < subtree.end(); ++lane)
      sums.push_back({{lane, 1}, lanes[lane].data()});
    AddSiblings(absl::MakeSpan(sums), lanes[0].size());
    return CopyToCord(lanes[subtree.first]);
  }

  // Returns each total that a worker got.
  std::vector<absl::Cord> Run(bool split) {
    size_t started = 0;
    while (started < peers_.size() || !under_way_.empty()) {
      if (started < peers_.size() && (under_way_.empty() || Below(3) == 0)) {
        Start(static_cast<int>(started++), split);
        continue;
      }
      std::swap(under_way_[Below(under_way_.size())], under_way_.back());
      const Effects::PeerEnvelope envelope = under_way_.back();
      if (Below(8) > 0) under_way_.pop_back();
      Effects effects;
      Note(envelope.rank,
           butterflies_[envelope.rank].Take(envelope.message, effects),
           effects);
    }
    return totals_;
  }

  struct Sent {
    int messages = 0;
    int64_t floats = 0;
  };
  const std::vector<Sent>& sent() const { return sent_; }

 private:
  size_t Below(size_t bound) { return random_.Below(draws_++, bound); }

  void Start(int rank, bool split) {
    std::vector<v1::SumChunk> parts;
    for (const LaneRange subtree :
         Subtrees({peers_[rank].first_lane(), peers_[rank].lane_count()})) {
      v1::SumChunk& part = parts.emplace_back();
      part.set_first_lane(subtree.first);
      part.set_lane_count(subtree.count);
      part.set_gradient(SumOver(subtree));
    }
    Effects effects;
    Note(rank, butterflies_[rank].Start(parts, split, effects), effects);
  }

  void Note(int rank, const Butterfly::Result& result, const Effects& effects) {
    if (result.value()) totals_.push_back((*result)->gradient());
    for (const Effects::PeerEnvelope& envelope : effects.to_peers) {
      const v1::PeerMessage& message = envelope.message;
      ++sent_[rank].messages;
      sent_[rank].floats +=
          (message.part().gradient().size() + message.sum().gradient().size()) /
          sizeof(float);
      under_way_.push_back(envelope);
    }
  }

  const Random random_;
  uint64_t draws_ = 0;
  std::vector<v1::Peer> peers_;
  std::vector<Butterfly> butterflies_;
  std::vector<std::vector<float>> lanes_;
  std::vector<Effects::PeerEnvelope> under_way_;
  std::vector<absl::Cord> totals_;
  std::vector<Sent> sent_;
};

TEST(ButterflyTest, EveryWorkerGetsTheLaneTreesSumOnce) {
  for (int workers = 2; workers <= 19; ++workers) {
    for (const int64_t floats : {0, 1, 7, 100}) {
      for (const bool split : {false, true}) {
        SCOPED_TRACE(testing::Message() << workers << " workers, " << floats
                                        << " floats, split " << split);
        ButterflyRun run(workers + floats, workers, 32, floats);
        EXPECT_EQ(run.Run(split), std::vector(workers, run.SumOver({0, 32})));
      }
    }
  }
}

TEST(ButterflyTest, MessagesGrowAsLogNAndBytesNotAtAll) {
  constexpr int64_t kFloats = 512;
  for (const unsigned workers : {2, 8, 256}) {
    const int levels = std::countr_zero(workers);
    ButterflyRun split(0, workers, workers, kFloats);
    split.Run(/*split=*/true);
    ButterflyRun whole(0, workers, workers, kFloats);
    whole.Run(/*split=*/false);
    for (unsigned rank = 0; rank < workers; ++rank) {
      EXPECT_EQ(split.sent()[rank].messages, 2 * levels);
      EXPECT_EQ(split.sent()[rank].floats, 2 * (kFloats - kFloats / workers));
      EXPECT_EQ(whole.sent()[rank].messages, levels);
    }
  }
}

}  // namespace
}  // namespace lockstep::worker
