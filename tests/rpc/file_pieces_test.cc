#include "common/protocol/file_pieces.h"

#include <string>
#include <vector>

#include "gmock/gmock.h"

namespace lockstep {
namespace {

TEST(FilePiecesTest, ASenderStaysWithinAWindowOfItsSlowestReceiver) {
  FileSender sender(absl::Cord(std::string(1000, 'x')), {7, 8},
                    {.piece_bytes = 100, .window_bytes = 300});
  EXPECT_EQ(sender.NextPieces().size(), 3);
  sender.OnTaken(7, 300);
  sender.OnTaken(9, 300);
  EXPECT_THAT(sender.NextPieces(), testing::IsEmpty());
  sender.OnTaken(8, 200);
  sender.OnTaken(8, 100);
  const std::vector<v1::FilePiece> pieces = sender.NextPieces();
  ASSERT_EQ(pieces.size(), 2);
  EXPECT_EQ(pieces[0].offset(), 300);
  EXPECT_FALSE(sender.all_sent());
}

TEST(FilePiecesTest, AReceiverDropsARepeatAndRefusesDamage) {
  std::vector<v1::FilePiece> pieces =
      CutIntoPieces(absl::Cord("one two three"), 0, 13, 5);
  PieceSequence sequence;
  EXPECT_TRUE(*sequence.Accept(pieces[0]));
  EXPECT_FALSE(*sequence.Accept(pieces[0]));
  EXPECT_FALSE(*sequence.Accept(pieces[2]));
  v1::FilePiece damaged = pieces[1];
  damaged.set_data("wo tH");
  EXPECT_TRUE(absl::IsDataLoss(sequence.Accept(damaged).status()));
}

}  // namespace
}  // namespace lockstep
