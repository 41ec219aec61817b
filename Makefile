PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
COMMA := ,

# $(call option,NAME,VALUE) gives --NAME='VALUE', or nothing if there is no value.
option = $(if $(2),--$(1)='$(subst ','\'',$(2))')
given = $(call option,$(1),$(value $(2)))
# $(call paths,NAME,VARIABLE) takes one path, which may have spaces in it, or else several paths and patterns.
paths = $(if $(shell test -e '$(subst ','\'',$(value $(2)))' && echo one),$(call given,$(1),$(2)),\
	$(foreach word,$(value $(2)),$(foreach path,$(or $(wildcard $(word)),$(word)),$(call option,$(1),$(path)))))
WHERE = $(call given,cluster,CLUSTER) $(call given,node-image,NODE_IMAGE)
BUILD = $(WHERE) $(call given,agones,AGONES) $(call paths,images,IMAGES) $(call given,gates,FEATURE_GATES)\
	$(call given,chaos-mesh,CHAOS_MESH)
RUN = $(call given,upgrade-from,UPGRADE_FROM) $(call given,seed,SEED) $(call given,retries,RETRIES) $(call given,out,OUT)\
	$(foreach name,$(subst $(COMMA), ,$(value COMPONENT)),$(call option,component,$(name)))
# $(call fallback,ARGUMENTS) gives --agones=standin if nothing asks for a real Agones and there is no network.
fallback = $(if $(value AGONES)$(value CI),,$$($(BIN)/python -m agonize.cli.fallback $(BUILD) $(1)))

.PHONY: help prepare e2e stress compare chaos fuzz nightly triage test test-unit lint mutants bench

help: ## List the targets
	@grep -h '^[a-z0-9-]*:.*## ' $(MAKEFILE_LIST) | sed 's/:.*## /\t/' | expand -t 12

prepare: $(INSTALLED) ## Download and compile what the first run needs. Variables: AGONES, IMAGES, CLUSTER, NODE_IMAGE, CHAOS_MESH, ARGS
	@exec $(BIN)/agonize prepare $(BUILD) $(ARGS)

e2e: $(INSTALLED) ## Test Agones. Variables: AGONES, IMAGES, FEATURE_GATES, CLUSTER, NODE_IMAGE, COMPONENT, SEED, RETRIES, OUT, ARGS
	@exec $(BIN)/agonize run $(call fallback,$(RUN) $(ARGS)) $(BUILD) $(RUN) $(ARGS)

stress: $(INSTALLED) ## Scale and load Agones. Variables: LEVEL, and those of e2e
	@exec $(BIN)/agonize run --default-suite=stress $(call fallback,$(RUN) $(ARGS)) $(BUILD) $(RUN) $(call given,level,LEVEL) $(ARGS)

compare: $(INSTALLED) ## Say whether one Agones is slower than another. Variables: FROM, TO, FROM_IMAGES, TO_IMAGES, IMAGES, FEATURE_GATES, FOR, CLUSTER, NODE_IMAGE, OUT, ARGS
	@exec $(BIN)/agonize compare $(call option,from,$(or $(value FROM),$(value AGONES))) $(call given,to,TO)\
		$(call paths,from-images,FROM_IMAGES) $(call paths,to-images,TO_IMAGES) $(call paths,images,IMAGES)\
		$(call given,gates,FEATURE_GATES) $(WHERE) $(call given,for,FOR) $(call given,out,OUT) $(ARGS)

chaos: $(INSTALLED) ## Break Agones under load. Variables: CHAOS_MESH, UPGRADE_FROM, and those of e2e
	@exec $(BIN)/agonize run --default-suite=chaos $(call fallback,$(RUN) $(ARGS)) $(BUILD) $(RUN) $(ARGS)

fuzz: $(INSTALLED) ## Look for bugs with random programs. Variables: FOR, SEED, OUT, AGONES, IMAGES, FEATURE_GATES, CLUSTER, NODE_IMAGE, CHAOS_MESH, ARGS
	@exec $(BIN)/agonize fuzz $(call fallback,$(ARGS)) $(BUILD) $(call given,for,FOR) $(call given,seed,SEED) $(call given,out,OUT) $(ARGS)

nightly: $(INSTALLED) ## All three with retries, the fuzzer, then triage and trends. OUT is the folder kept between nights
	@exec $(BIN)/agonize nightly $(call fallback,$(RUN) $(ARGS)) $(BUILD) $(RUN) $(call given,level,LEVEL)\
		$(call given,fuzz-for,FOR) $(ARGS)

# A file that cannot be read is named, and must not cost the others their report.
triage: $(INSTALLED) ## Add the runs and logs under reports/, and write reports/triage.html. ARGS go to the report
	@$(BIN)/agonize triage add reports || test $$? = 2
	@$(BIN)/agonize triage report --html reports/triage.html $(ARGS)

test: lint ## Test the harness itself, on a real cluster where one can run. Needs no Agones
	$(BIN)/pytest tests -n 2 --dist loadgroup $(ARGS)

test-unit: $(INSTALLED) ## Only the harness's tests that need no cluster
	$(BIN)/pytest tests -m 'not cluster and not docker and not browser and not compiles' -n auto --maxprocesses 8 --dist worksteal $(ARGS)

lint: $(INSTALLED) ## Check style, types and imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

mutants: $(INSTALLED) ## Plant each bug in the stand-in, and see a check catch it. ARGS names some of them
	@exec $(BIN)/python tests/support/mutants.py $(ARGS)

# One that misses its target must not cost the others their figures.
bench: $(INSTALLED) ## Measure the harness: judging, triage, reports and load, then on a cluster. Variables: AGONES, IMAGES, LOAD_CLIENT
	@status=0; \
	for name in judging triaging reporting generating; do \
		PYTHONPATH=tests/support $(BIN)/python benchmarks/$$name.py || status=1; \
	done; \
	for name in start_up at_scale fuzzing; do \
		$(BIN)/python benchmarks/$$name.py $(call fallback,--name=bench) $(BUILD) || status=1; \
	done; \
	$(if $(value LOAD_CLIENT),$(BIN)/python benchmarks/allocating.py '$(value LOAD_CLIENT)' $(BUILD) || status=1;) \
	exit $$status

$(INSTALLED): pyproject.toml constraints.txt
	@echo 'Installing agonize into $(VENV)...'
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("agonize needs Python 3.11 or later. Set PYTHON.")'
	@$(PYTHON) -m venv $(VENV)
	@PIP_CONSTRAINT=constraints.txt $(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@
