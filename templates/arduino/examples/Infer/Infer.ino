// Runs the first model each second, and prints the bytes of its first output.
#include <ingot_models.h>

const ingot_model* model = ingot_model_at(0);

void setup() { Serial.begin({{BAUD}}); }

void loop() {
  // Put your sensor's data here. tvmgen_<mod>.h gives each tensor's type, shape and scale.
  for (size_t i = 0; i < model->inputs.count; ++i) memset(model->inputs.data(i), 0, model->inputs.bytes[i]);

  if (model->run() == 0) {
    const uint8_t* output = static_cast<const uint8_t*>(model->outputs.data(0));
    for (size_t i = 0; i < model->outputs.bytes[0]; ++i) {
      Serial.print(output[i]);
      Serial.print(" ");
    }
    Serial.println();
  } else {
    Serial.println("the inference failed");
  }
  delay(1000);
}
