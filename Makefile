PYTHON_VERSION := $(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
VENV_STAMP := $(VENV)/.python-$(PYTHON_VERSION)
PORT ?= 8000
PICTURES ?= test_images
SHARED ?= ../shared
DATA ?= $(SHARED)/plates
PYTEST := -m pytest --dist loadfile

.PHONY: run test test-slow lint train train-reader load

run: $(VENV)/.base
	$(BIN)/plate-locator locate --read test_images/two-cars.jpg
	$(BIN)/plate-locator serve --port $(PORT)

# These tests often wait for a server, so they run in four processes even on two cores. They start
# hundreds of programs, each of which would compile the source if PYTHONDONTWRITEBYTECODE is set.
test: $(VENV)/.dev
	$(BIN)/python -m compileall -q app plate_locator
	$(BIN)/python $(PYTEST) --numprocesses 4 -m 'not slow'

test-slow: $(VENV)/.dev
	$(BIN)/python $(PYTEST) --numprocesses auto --maxprocesses 4 -m slow

lint: $(VENV)/.dev $(VENV)/.train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

train: $(VENV)/.train
	$(BIN)/plate-locator train $(DATA)/train --from-scratch --only detector \
		--plates $(SHARED)/readings/train --out runs/detector $(TRAIN_OPTIONS)

train-reader: $(VENV)/.train runs/fonts/condensed runs/fonts/display
	$(BIN)/plate-locator train $(DATA)/train --from-scratch --only reader --out runs/reader \
		--plates $(SHARED)/readings/train --unread bangla thai-bikes thai-cars \
		--fonts $(SHARED)/fonts runs/fonts/condensed runs/fonts/display $(TRAIN_OPTIONS)

# Open typefaces: condensed ones, as on embossed plates; serif, stencil and handwritten ones, as on
# sign-written plates; and some that training never sees, for benchmarks.rare_plates.
FONTS_condensed := abel antonio archivo-narrow barlow-condensed barlow-semi-condensed \
	chakra-petch dosis fjalla-one ibm-plex-sans-condensed khand league-gothic michroma mohave \
	oswald overpass pathway-gothic-one pt-sans-narrow rajdhani roboto-slab saira-condensed \
	saira-extra-condensed share-tech-mono sofia-sans-extra-condensed teko
FONTS_display := abril-fatface aldrich alfa-slab-one allerta-stencil alumni-sans anton \
	architects-daughter archivo-black arvo audiowide b612-mono bangers big-shoulders-display \
	bitter black-ops-one bodoni-moda cabin-condensed carter-one cinzel comfortaa comic-neue \
	courgette courier-prime days-one dm-serif-display eb-garamond economica electrolize \
	encode-sans-condensed exo-2 fira-sans-extra-condensed gemunu-libre iceland josefin-sans jost \
	jura kalam kanit krona-one libre-baskerville libre-bodoni lilita-one lobster lora marcellus \
	marvel medula-one merriweather montserrat news-cycle noto-serif nova-mono old-standard-tt \
	oleo-script oranienbaum orbitron overpass-mono oxanium patrick-hand permanent-marker \
	philosopher playfair-display poppins pt-serif quantico questrial righteous rokkitt rubik \
	russo-one saira saira-stencil-one sarpanch six-caps smooch-sans space-mono squada-one \
	staatliches stardos-stencil syncopate titillium-web ubuntu-condensed unica-one \
	yanone-kaffeesatz zilla-slab
FONTS_held-out := asap-condensed cuprum homenaje ropa-sans strait voltaire
runs/fonts/%:
	npm install --silent --no-save --prefix runs/npm/$* $(addprefix @fontsource/,$(FONTS_$*))
	mkdir -p $@
	find runs/npm/$* \( -name '*-latin-[47]00-normal.woff' -o -name '*-latin-700-italic.woff' \) \
		$(if $(filter-out display,$*),-not -name '*italic*') -exec cp {} $@ ';'

load: $(VENV)/.dev
	$(BIN)/python -m benchmarks.load $(PICTURES)

# Takes the first interpreter of the required version, or else has uv supply one. An environment of
# another version is replaced.
VERSION_CHECK := import ensurepip, sys; sys.exit(not sys.version.startswith("$(PYTHON_VERSION)."))
$(VENV_STAMP):
	@if test -x $(BIN)/pip && $(BIN)/python -c '$(VERSION_CHECK)' 2>/dev/null; then exit; fi; \
	replace=$$(test -f $(VENV)/pyvenv.cfg && echo --clear); \
	for python in $(PYTHON) python$(PYTHON_VERSION) python3; do \
		if $$python -c '$(VERSION_CHECK)' 2>/dev/null; then exec $$python -m venv $$replace $(VENV); fi; \
	done; \
	if command -v uv >/dev/null; then exec uv venv --quiet --seed --python $(PYTHON_VERSION) $$replace $(VENV); fi; \
	echo 'Python $(PYTHON_VERSION), with its venv module, was not found: install it, or install uv (https://docs.astral.sh/uv/), which fetches it, and run make again.' >&2; \
	exit 1
	@touch $@

$(VENV)/.base: EXTRAS = [calibrate]
$(VENV)/.dev: EXTRAS = [calibrate,dev,video]
$(VENV)/.train: EXTRAS = [train]
$(VENV)/.base $(VENV)/.dev $(VENV)/.train: pyproject.toml $(VENV_STAMP)
	$(BIN)/pip install --quiet --editable '.$(EXTRAS)'
	@touch $@
