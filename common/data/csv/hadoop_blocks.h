#pragma once

#include "common/data/csv/text_stream.h"

namespace arrow::util {
class Codec;
}

namespace lockstep {

// Unpacks what Hadoop's BlockCompressorStream wrote, as in Spark's .lz4 and
// .snappy files. A block is its unpacked size and then chunks, each its packed
// size and its bytes. Sizes are 32 bits, big-endian. `codec` unpacks one chunk,
// and must outlive the stream.
TextStream UnpackHadoopBlocks(TextStream packed, arrow::util::Codec& codec);

}  // namespace lockstep
