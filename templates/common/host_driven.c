/* Runs the models for `ingot run --device micro`. */
#include "ingot_serve.h"

int main(void) {
  ingot_link_open();
  ingot_serve();
  return 0;
}
