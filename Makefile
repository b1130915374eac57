# A thin front for the CMake presets. Each goal installs what it needs.
JOBS ?= $(shell nproc)
PYTHON ?= python3
PREFIX ?= /usr/local

INGOT := build/bin/ingot
VENV := build/venv
BENCH_VENV := build/bench-venv

.PHONY: all demo docs python test test-hub sanitize lint format bench bench-micro clean build-packages test-packages lint-packages
.PHONY: install runtime deb wheel test-pip
.NOTPARALLEL:

all: build/build.ninja
	cmake --build --preset release -j $(JOBS)

demo: all
	$(INGOT) compile examples/digits/digits.onnx -o build/digits.tar
	$(INGOT) run build/digits.tar --inputs examples/digits/sample.npz --print-top 3 --print-time

# With the virtual environment there, the build includes the Python package.
python: $(VENV)/installed all

test: python test-packages
	cmake --build --preset release -j $(JOBS) --target tests
	ctest --preset release -j $(JOBS)
	$(VENV)/bin/pytest --numprocesses $(JOBS) --dist loadfile

install: all
	cmake --install build --strip --prefix "$(PREFIX)"

# For a board: it needs only CMake and a C++ compiler, and installs no packages.
runtime:
	cmake -S . -B build/runtime-only -DINGOT_RUNTIME_ONLY=ON
	cmake --build build/runtime-only -j $(JOBS)

deb: all
	cpack --config build/CPackConfig.cmake -B build/dist

# auditwheel copies LLVM and the other libraries into the wheel.
wheel test-pip: export CMAKE_CXX_COMPILER_LAUNCHER := ccache
wheel: $(VENV)/installed
	rm -f build/wheel/*.whl build/dist/*.whl
	$(VENV)/bin/pip wheel --no-deps --config-settings build-dir=build/wheel/cmake --wheel-dir build/wheel .
	PATH="$(CURDIR)/$(VENV)/bin:$$PATH" auditwheel repair --wheel-dir build/dist build/wheel/*.whl

test-pip: wheel
	$(VENV)/bin/pytest tests/distribution/test_pip.py

# Downloads models from Hugging Face, and exports them with the benchmark's PyTorch.
test-hub: python $(BENCH_VENV)/installed
	$(BENCH_VENV)/bin/pytest tests/hub

sanitize: build-packages test-packages
	cmake --preset sanitize
	cmake --build --preset sanitize -j $(JOBS) --target tests
	ctest --preset sanitize -j $(JOBS)

# The page of operators is made from the importers' tables.
docs: all
	$(INGOT) list operators > docs/operators.md

# clang-tidy reads generated headers, so this needs the build.
lint: python lint-packages
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	$(VENV)/bin/python scripts/lint_cpp.py --jobs $(JOBS) $(LINT_FLAGS)

format: lint-packages $(VENV)/installed
	$(VENV)/bin/ruff format
	$(VENV)/bin/python scripts/lint_cpp.py --format

bench: python bench-micro $(BENCH_VENV)/installed
	$(BENCH_VENV)/bin/python bench/run.py --ingot $(INGOT) $(BENCH_FLAGS)

bench-micro: all test-packages $(VENV)/installed
	$(VENV)/bin/python bench/micro.py --ingot $(INGOT) $(MICRO_FLAGS)

clean:
	rm -rf build

build-packages test-packages lint-packages:
	@scripts/install-packages.sh $(@:-packages=)

build/build.ninja: CMakePresets.json | build-packages
	cmake --preset release

$(VENV)/installed: requirements.txt
$(BENCH_VENV)/installed: bench/requirements.txt
$(VENV)/installed $(BENCH_VENV)/installed: | build-packages
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $^
	touch $@
