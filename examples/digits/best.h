#pragma once

static inline int best_digit(const float probabilities[10]) {
  int best = 0;
  for (int digit = 1; digit < 10; ++digit) {
    if (probabilities[digit] > probabilities[best]) best = digit;
  }
  return best;
}
