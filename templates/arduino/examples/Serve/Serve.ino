// Runs the models for `ingot run --device micro`.
#include <ingot_serve.h>

void setup() { ingot_link_open(); }

void loop() { ingot_serve(); }
