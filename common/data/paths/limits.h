// The limits on a data set, which keep a strange file from exhausting a
// worker's memory. docs/data.md lists the same numbers.
#pragma once

#include <cstdint>

namespace lockstep {

// The files in one data set. The plan lists them all, and every checkpoint
// holds the plan.
inline constexpr int kMaxFiles = 100'000;
// The files below one path, which need not all be data. A folder of images
// counts as one file of a data set, and may have this many.
inline constexpr int kMaxWalkedFiles = 10 * kMaxFiles;
// Pieces are made large enough that a data set has at most this many, plus one
// for each file.
inline constexpr int kMaxPieces = 50'000;

inline constexpr int kMaxColumns = 100'000;
inline constexpr int kMaxCsvRowBytes = 4 << 20;
// For a line of JSON, and for a row of Parquet. There it counts the columns
// that are used, on average over a row group.
inline constexpr int64_t kMaxRowBytes = 64 << 20;
// The objects and lists within each other in a row of JSON.
inline constexpr int kMaxJsonDepth = 32;
// A data set's files of JSON times their different keys. The plan has the keys
// for each file.
inline constexpr int64_t kMaxJsonFileKeys = 1'000'000;

// The different values of one column or of the label, and their total size.
inline constexpr int kMaxCategories = 100'000;
inline constexpr int64_t kMaxCategoryBytes = 16 << 20;

// The ids in one vocabulary, and their total size. The ids that it is chosen
// from are counted on disk, and have no limit.
inline constexpr int64_t kMaxIds = 500'000'000;
inline constexpr int64_t kMaxIdBytes = (int64_t{4} << 30) - 1;
// The ids in one cell.
inline constexpr int kMaxBag = 10'000;

// The values in one array or image, and along its last axis.
inline constexpr int64_t kMaxCellValues = 1 << 22;
inline constexpr int64_t kMaxLastAxis = 1 << 18;

// For an image input: a file's size, its pixels, and the height and the width
// that it is resized to.
inline constexpr int64_t kMaxImageBytes = 256 << 20;
inline constexpr int64_t kMaxImagePixels = 1 << 27;
inline constexpr int kMaxImageSize = 4096;
// The rows whose image files one reader holds at a time.
inline constexpr int kImagesAtOnce = 16;
// A row that names an image stands for far more work than its bytes suggest. So
// a piece has about this many such rows, or this many bytes of their text.
inline constexpr int kImagePieceRows = 64;
inline constexpr int64_t kImagePieceBytes = 4 << 10;

// The different words in the training rows, when a vocabulary is learned.
inline constexpr int64_t kMaxWords = 5'000'000;
// The packed values that are held in memory, which is 1 GiB of floats.
inline constexpr int64_t kMaxHeldValues = int64_t{1} << 28;
// The threads that decode at once. Each holds a page of every column in memory.
inline constexpr int kMaxReaders = 8;

}  // namespace lockstep
