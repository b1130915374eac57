/* The model is part of the program, which needs no file and no library. */
#include <stdio.h>

#include "../digits/best.h"
#include "../digits/six.h"
#include "tvmgen_digits.h"

int main(void) {
  float image[64];
  float probabilities[10];
  draw_six(image);

  struct tvmgen_digits_inputs inputs = {image};
  struct tvmgen_digits_outputs outputs = {probabilities};
  const int32_t status = tvmgen_digits_run(&inputs, &outputs);
  if (status != 0) {
    fprintf(stderr, "%s\n", tvmgen_digits_error(status));
    return 1;
  }
  printf("It is a %d\n", best_digit(probabilities));
  return 0;
}
