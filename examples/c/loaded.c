/* Opens a package at run time, so that the model can change without a new build of the program. */
#include <ingot/ingot.h>
#include <stdio.h>

#include "../digits/best.h"
#include "../digits/six.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "Usage: %s PACKAGE\n", argv[0]);
    return 2;
  }
  float image[64];
  float probabilities[10];
  draw_six(image);
  const ingot_tensor input = {.data = image, .bytes = sizeof image};
  const ingot_buffer output = {.data = probabilities, .bytes = sizeof probabilities};

  ingot_package* package = NULL;
  ingot_instance* instance = NULL;
  ingot_status status = ingot_package_open(argv[1], &package);
  if (status == INGOT_OK) status = ingot_instance_create(package, /*threads=*/1, &instance);
  if (status == INGOT_OK) status = ingot_instance_run_into(instance, &input, 1, &output, 1);
  if (status == INGOT_OK) {
    printf("The %s is a %d\n", ingot_package_input(package, 0)->name, best_digit(probabilities));
  } else {
    fprintf(stderr, "%s\n", ingot_last_error());
  }
  ingot_instance_destroy(instance);
  ingot_package_close(package);
  return status == INGOT_OK ? 0 : 1;
}
