// How a packed row holds an image: as bytes, four to each of the row's floats.
//
// Those are the pixels that the network gets, except in a training row that is
// still to be cropped at random. That holds a canvas: the whole picture, with
// up to twice as many pixels, and after those its height and its width.
#pragma once

#include <cstdint>

#include "common/base/shape.h"
#include "common/data/pixels/picture.h"
#include "proto/plan.pb.h"

namespace lockstep {

// What the network gets: [height, width, channels].
Shape ImageShape(const v1::Image& image);

bool Augments(const v1::Image& image, v1::ImageOptions::Augmentation way);

// The floats that it takes in a packed row.
int64_t PackedImageFloats(const v1::Image& image);

// Resizes the picture and cuts out its middle, as torchvision's Resize and
// CenterCrop do.
void PackMiddle(const PictureView& picture, const v1::Image& image,
                float* packed);

// These two are only for an image that is augmented by cropping.
void PackCanvas(const PictureView& picture, const v1::Image& image,
                float* packed);
PictureView CanvasIn(const float* packed, const v1::Image& image);

// Writes `count` values from 0 to 1.
void UnpackPixels(const float* packed, int64_t count, float* values);

}  // namespace lockstep
