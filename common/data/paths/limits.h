// The readers' limits. docs/data.md lists the same numbers.
#pragma once

#include <cstdint>

namespace lockstep {

// In one data set. The plan lists them all, and goes into every checkpoint.
inline constexpr int kMaxFiles = 100'000;
// Pieces are made large enough that there are this many and one for each file.
inline constexpr int kMaxPieces = 50'000;

inline constexpr int kMaxColumns = 100'000;
inline constexpr int kMaxCsvRowBytes = 4 << 20;
// Of the columns that are used, on average over a row group.
inline constexpr int64_t kMaxParquetRowBytes = 64 << 20;

// In one column, and among the labels.
inline constexpr int kMaxCategories = 100'000;
inline constexpr int64_t kMaxCategoryBytes = 16 << 20;

// In one array or image, and along its last axis.
inline constexpr int64_t kMaxCellValues = 1 << 22;
inline constexpr int64_t kMaxLastAxis = 1 << 18;

// Different words in the training rows, when a vocabulary is learned.
inline constexpr int64_t kMaxWords = 5'000'000;
// The most packed values that are held in memory: 1 GiB of floats.
inline constexpr int64_t kMaxHeldValues = int64_t{1} << 28;
// Threads that decode at once. Each holds a page of every column in memory.
inline constexpr int kMostReaders = 8;

}  // namespace lockstep
