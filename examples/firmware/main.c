/* Reads a digit from a touch panel. One model turns the pen's trace into a small grey image, and another
 * names it. They run in turn, so they share a workspace, and the linker drops the ones that they would have
 * had. */
#include <stdio.h>

#include "../digits/best.h"
#include "tvmgen_digits.h"
#include "tvmgen_shrink.h"

static union {
  _Alignas(TVMGEN_SHRINK_WORKSPACE_ALIGNMENT) uint8_t shrink[TVMGEN_SHRINK_WORKSPACE_SIZE];
  _Alignas(TVMGEN_DIGITS_WORKSPACE_ALIGNMENT) uint8_t digits[TVMGEN_DIGITS_WORKSPACE_SIZE];
} workspace;

static uint8_t trace[32][32];

static void stroke(int x0, int y0, int x1, int y1) {
  for (int step = 0; step <= 32; ++step) trace[y0 + (y1 - y0) * step / 32][x0 + (x1 - x0) * step / 32] = 1;
}

int main(void) {
  stroke(9, 2, 24, 2);
  stroke(24, 2, 13, 30);
  stroke(10, 16, 25, 16);

  float image[64];
  struct tvmgen_shrink_inputs pen = {trace};
  struct tvmgen_shrink_outputs shrunk = {image};
  if (tvmgen_shrink_run_with_workspace(&pen, &shrunk, &workspace) != 0) return 1;

  float probabilities[10];
  struct tvmgen_digits_inputs inputs = {image};
  struct tvmgen_digits_outputs outputs = {probabilities};
  if (tvmgen_digits_run_with_workspace(&inputs, &outputs, &workspace) != 0) return 1;

  printf("It is a %d\n", best_digit(probabilities));
  printf("Workspaces of %u and %u bytes share %u\n", (unsigned)sizeof workspace.shrink,
         (unsigned)sizeof workspace.digits, (unsigned)sizeof workspace);
  return 0;
}
