/* Runs each model once, and prints its outputs in hexadecimal. */
#include "ingot_models.h"
#include "ingot_serve.h"

static void print(const char* text) {
  for (; *text != '\0'; ++text) ingot_link_write(text, 1);
}

/* Put your sensor's data here. tvmgen_<mod>.h gives each tensor's type, shape and scale. */
static void read_inputs(const struct ingot_tensors* inputs) {
  for (size_t i = 0; i < inputs->count; ++i) {
    uint8_t* data = inputs->data(i);
    for (size_t at = 0; at < inputs->bytes[i]; ++at) data[at] = 0;
  }
}

static void use_outputs(const struct ingot_tensors* outputs) {
  static const char digits[] = "0123456789abcdef";
  for (size_t i = 0; i < outputs->count; ++i) {
    const uint8_t* data = outputs->data(i);
    print(" ");
    for (size_t at = 0; at < outputs->bytes[i]; ++at) {
      const char text[] = {digits[data[at] >> 4], digits[data[at] & 15], '\0'};
      print(text);
    }
  }
}

int main(void) {
  ingot_link_open();
  const struct ingot_model* model;
  for (size_t i = 0; (model = ingot_model_at(i)) != NULL; ++i) {
    print(model->name);
    read_inputs(&model->inputs);
    if (model->run() != 0) {
      print(" failed\r\n");
      return 1;
    }
    print(":");
    use_outputs(&model->outputs);
    print("\r\n");
  }
  return 0;
}
