// Decompresses Spark's .lz4 and .snappy text files, which are not in those
// codecs' own formats but in that of Hadoop's BlockCompressorStream.
#pragma once

#include "common/data/reader/text_stream.h"

namespace arrow::util {
class Codec;
}

namespace lockstep {

// The stream is a series of blocks. A block is its unpacked size and then one
// or more chunks, and a chunk is its packed size and then its bytes. Sizes are
// 32 bits, big-endian. `codec` unpacks one chunk, and must outlive the stream.
TextStream UnpackHadoopBlocks(TextStream packed, arrow::util::Codec& codec);

}  // namespace lockstep
