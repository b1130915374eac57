struct device {
  int is_ready;
};

static const struct device zephyr_console_device = {1};

#define DT_CHOSEN(name) name##_device
#define DEVICE_DT_GET(node) (&(node))

static inline int device_is_ready(const struct device* device) { return device->is_ready; }
