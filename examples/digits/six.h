/* The image of sample.npz. */
#pragma once

/* clang-format off */
static const unsigned char kSixInSixteenths[8][8] = {
    {0, 0,  1, 10, 14,  0,  0, 0},
    {0, 0,  8, 14, 11,  3,  0, 0},
    {0, 0, 16,  2,  2,  0,  0, 0},
    {0, 3, 13,  0,  0,  0,  0, 0},
    {0, 4, 13,  0,  6, 10,  3, 0},
    {0, 3, 15, 13, 12, 10, 12, 0},
    {0, 0, 10, 16,  4,  5, 14, 0},
    {0, 0,  0,  9, 15, 14,  9, 0}};
/* clang-format on */

static inline void draw_six(float image[64]) {
  for (int i = 0; i < 64; ++i) image[i] = kSixInSixteenths[i / 8][i % 8] / 16.0f;
}
