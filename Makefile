PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PI_LIBRARIES := .venv/pi-libraries/installed
PEERS := .venv-peers/installed
DEEP := .venv-deep/installed
# The benchmarks share the tests' stand-in drivers and servers.
BENCH := OPENBLAS_NUM_THREADS=1 PYTHONPATH=tests $(BIN)/python benchmarks

.PHONY: demo test lint soak bench

demo: $(INSTALLED)
	$(BIN)/cropline demo

test: $(INSTALLED) $(PI_LIBRARIES)
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: $(INSTALLED) $(DEEP)
	CROPLINE_DEEP=$(CURDIR)/.venv-deep/bin/cropline $(BIN)/pytest -m soak --capture=no

bench: $(INSTALLED) $(PEERS) $(DEEP)
	$(BENCH)/accuracy.py
	.venv-deep/bin/python benchmarks/accuracy.py --deep bean-leaves citrus-leaves weeds
	$(BENCH)/few_pictures.py
	$(BENCH)/many_pictures.py
	$(BENCH)/defects.py
	$(BENCH)/drift.py
	$(BENCH)/view_speed.py .venv-peers/bin/python
	$(BENCH)/interfaces.py
	$(BENCH)/files.py
	$(BENCH)/station.py
	$(BENCH)/line_rate.py
	$(BENCH)/routing.py
	$(BENCH)/views.py
	$(BENCH)/measuring.py .venv-peers/bin/python
	$(BENCH)/grading.py
	$(BENCH)/spraying.py green-on-brown
	$(BENCH)/spraying.py real-time
	$(BENCH)/journal.py
	$(BENCH)/reports.py
	$(BENCH)/cloud.py
	$(BENCH)/dashboard.py
	$(BENCH)/classical.py
	$(BENCH)/segmentation.py

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[demo,dev]'
	touch $@

# The drivers are tested against these. Off a Pi they can't run, so they stay off the import path.
$(PI_LIBRARIES): $(INSTALLED)
	$(BIN)/pip install --quiet --no-deps --upgrade --target $(@D) 'picamera2>=0.3.38' 'rpi-lgpio>=0.6'
	touch $@

# Ultralytics is under the AGPL, so it stays out of the product's environment.
$(PEERS): benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement benchmarks/peers.txt
	touch $@

# torch takes gigabytes, so only the long runs install it.
$(DEEP): pyproject.toml
	$(PYTHON) -m venv .venv-deep
	.venv-deep/bin/pip install --quiet --editable '.[deep]'
	touch $@
