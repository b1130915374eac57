/* Loads and runs the packages that `ingot compile` writes. This header is C99; ingot.hpp wraps it for C++.
 *
 *   ingot_package* package;
 *   ingot_instance* instance;
 *   ingot_tensor input = {image, sizeof image}, output;
 *   if (ingot_package_open("module.tar", &package) || ingot_instance_create(package, 0, &instance) ||
 *       ingot_instance_run(instance, &input, 1, &output, 1)) {
 *     puts(ingot_last_error());
 *   }
 *
 * Stability: while the shared library's name ends in .so.1, functions and statuses are only added. A struct
 * that the library hands out singly, by pointer, may gain members at its end; the others never change. */
#ifndef INGOT_INGOT_H_
#define INGOT_INGOT_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Grows with each addition to this header. */
#define INGOT_API_VERSION 1
/* That of the library. A program can run with one that is at least the header's. */
int ingot_api_version(void);

typedef int32_t ingot_status;
#define INGOT_OK 0
#define INGOT_ERROR_ARGUMENT 1  /* a null pointer, or tensors that the model does not take */
#define INGOT_ERROR_PACKAGE 2   /* the file is missing or damaged, or this machine cannot run it */
#define INGOT_ERROR_INFERENCE 3 /* one of the model's own checks failed, such as that of an index */
#define INGOT_ERROR_SYSTEM 4    /* such as a full heap */

/* What the calling thread's last failure was, in words. It lasts until that thread's next failure. */
const char* ingot_last_error(void);

/* ---- Packages: the code, the weights and their description. Any number of threads may use one at once. */

typedef struct ingot_package ingot_package;

/* Maps the file and reads its description; none of its code runs yet. On failure, *package is null. */
ingot_status ingot_package_open(const char* path, ingot_package** package);
/* Takes null too. Instances of the package go on working. */
void ingot_package_close(ingot_package* package);

/* Stands for a size that is known only at run time. */
#define INGOT_OPEN (-1)

/* An input or output. */
typedef struct ingot_port {
  const char* name;
  const char* dtype; /* NumPy's name, such as "float32" */
  size_t rank;
  const int64_t* shape;               /* INGOT_OPEN for each open dimension */
  const char* const* dimension_names; /* for each axis: such as "batch" if it is open, and otherwise null */
  int64_t bytes;                      /* at most; INGOT_OPEN if there is no bound */
  /* real = scale * (integer - zero_point). The count is 0 if the tensor is not quantised, 1 if it is as a
   * whole, and otherwise the size of `quantized_axis`. */
  size_t scale_count;
  const float* scales;
  const int64_t* zero_points;
  int32_t quantized_axis;
} ingot_port;

size_t ingot_package_input_count(const ingot_package* package);
size_t ingot_package_output_count(const ingot_package* package);
/* In the model's order, and null past the end. They last until the package is closed. */
const ingot_port* ingot_package_input(const ingot_package* package, size_t index);
const ingot_port* ingot_package_output(const ingot_package* package, size_t index);

/* ---- Instances: the memory and threads for one inference at a time, and the model's state if it has any. */

typedef struct ingot_instance ingot_instance;

/* `threads` counts the caller's; 0 stands for all the cores that the process may use. A package's first
 * instance checks the CPU and the checksums, and loads the code. On failure, *instance is null. */
ingot_status ingot_instance_create(const ingot_package* package, int threads, ingot_instance** instance);
/* Takes null too. */
void ingot_instance_destroy(ingot_instance* instance);

/* Dense, row-major, and aligned for its elements. */
typedef struct ingot_tensor {
  const void* data;
  size_t bytes;
  const int64_t* shape; /* may be null for an input without open dimensions */
  size_t rank;
} ingot_tensor;

/* One inference, which reads the inputs in place and describes the results in `outputs`. These belong to the
 * instance and last until its next run, to which they may be inputs. It allocates only when it meets larger
 * shapes than before. */
ingot_status ingot_instance_run(ingot_instance* instance, const ingot_tensor* inputs, size_t input_count,
                                ingot_tensor* outputs, size_t output_count);

/* Room for an output, aligned for its elements. It overlaps no input and no other output. */
typedef struct ingot_buffer {
  void* data;
  size_t bytes;
} ingot_buffer;

/* The same into the caller's memory, for a model without open dimensions. */
ingot_status ingot_instance_run_into(ingot_instance* instance, const ingot_tensor* inputs, size_t input_count,
                                     const ingot_buffer* outputs, size_t output_count);

/* The next run starts from the model's initial state. A run that fails may leave the state partly updated. */
void ingot_instance_reset(ingot_instance* instance);

/* ---- Profiling */

/* One call of a kernel. */
typedef struct ingot_call {
  size_t step;        /* as `ingot inspect` numbers them */
  const char* kernel; /* lasts as long as the instance */
  double start;       /* in seconds from the start of the inference */
  double duration;
} ingot_call;

/* Whether later runs record their calls. At first they do not. */
void ingot_instance_set_tracing(ingot_instance* instance, int enabled);
/* Copies up to `capacity` calls of the last run that was traced, and returns how many it made. */
size_t ingot_instance_trace(const ingot_instance* instance, ingot_call* calls, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif /* INGOT_INGOT_H_ */
