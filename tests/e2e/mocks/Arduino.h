// As much of Arduino's core as the templates use, over standard input and output. A sketch loops once.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

struct MockSerial {
  void begin(unsigned long /*baud*/) { setbuf(stdout, nullptr); }
  int available() { return ungetc(getchar(), stdin) == EOF ? 0 : 1; }
  int read() { return getchar(); }
  size_t write(const uint8_t* data, size_t bytes) { return fwrite(data, 1, bytes, stdout); }
  void print(int number) { printf("%d", number); }
  void print(const char* text) { fputs(text, stdout); }
  void println(const char* text = "") { puts(text); }
};
inline MockSerial Serial;

inline void yield() { exit(0); }
inline void delay(unsigned long /*milliseconds*/) { exit(0); }

// Each call takes 1.5 ms, and the clock wraps at the second.
inline uint32_t micros() {
  static uint32_t now = UINT32_MAX - 2000;
  return now += 1500;
}
