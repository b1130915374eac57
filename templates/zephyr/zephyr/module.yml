name: ingot_models
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
samples:
  - sample
