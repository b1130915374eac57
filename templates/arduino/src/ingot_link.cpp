// The link is `Serial`.
#include <Arduino.h>

#include "ingot_serve.h"

void ingot_link_open() { Serial.begin({{BAUD}}); }

int ingot_link_read() {
  while (Serial.available() == 0) yield();
  return Serial.read();
}

void ingot_link_write(const void* data, size_t bytes) {
  Serial.write(static_cast<const uint8_t*>(data), bytes);
}

// micros() wraps after 71 minutes.
uint64_t ingot_ticks() {
  static uint64_t total = 0;
  return total += static_cast<uint32_t>(micros() - total);
}

uint64_t ingot_ticks_per_second() { return 1000000; }
