PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PI_LIBRARIES := .venv/pi-libraries/installed
PEERS := .venv-peers/installed
DEEP := .venv-deep/installed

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
	CROPLINE_DEEP=$(CURDIR)/.venv-deep/bin/cropline $(BIN)/pytest -m soak

bench: $(INSTALLED) $(PEERS) $(DEEP)
	$(BIN)/python benchmarks/accuracy.py
	.venv-deep/bin/python benchmarks/accuracy.py --deep bean-leaves citrus-leaves weeds
	$(BIN)/python benchmarks/few_pictures.py
	$(BIN)/python benchmarks/many_pictures.py
	$(BIN)/python benchmarks/defects.py
	$(BIN)/python benchmarks/files.py
	$(BIN)/python benchmarks/classical.py
	PYTHONPATH=tests $(BIN)/python benchmarks/segmentation.py
	$(BIN)/python benchmarks/view_speed.py .venv-peers/bin/python
	$(BIN)/python benchmarks/line_rate.py
	PYTHONPATH=tests $(BIN)/python benchmarks/measuring.py .venv-peers/bin/python
	$(BIN)/python benchmarks/routing.py
	$(BIN)/python benchmarks/grading.py
	$(BIN)/python benchmarks/views.py
	$(BIN)/python benchmarks/drift.py
	PYTHONPATH=tests $(BIN)/python benchmarks/cloud.py
	PYTHONPATH=tests $(BIN)/python benchmarks/reports.py
	$(BIN)/python benchmarks/spraying.py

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
