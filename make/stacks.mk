FRAMEWORK_TESTS := clients/python/framework_tests
# The system's certificates let uv reach a package index behind a company proxy, as pip can.
STACKS_UV := UV_NATIVE_TLS=1 $(VENV)/bin/uv --quiet
OLDER_PYDANTIC_AI := pydantic-ai-1.107 pydantic-ai-2.33
STACK_ENVIRONMENTS := $(patsubst %,build/%/.ready,frameworks crewai other-sdks $(OLDER_PYDANTIC_AI))

.PHONY: demo-stacks test-frameworks

$(STACK_ENVIRONMENTS): build/%/.ready: $(FRAMEWORK_TESTS)/requirements/%.txt $(FRAMEWORK_TESTS)/requirements/common.txt clients/python/pyproject.toml | $(VENV)/.ready
	@echo "Installing the Python packages into $(@D)"
	$(STACKS_UV) venv --clear --python $(VENV)/bin/python $(@D)
	$(STACKS_UV) pip install --python $(@D) -r $<
	touch $@

# Other .mk files add what their rows need with `demo-stacks: TARGET`.
demo-stacks: collector $(VENV)/.ready build/frameworks/.ready build/crewai/.ready ## Stop one runaway in every stack, and compare the bills (ONLY=NAME for one)
	@$(VENV)/bin/python -m examples.stacks.table "$(ONLY)"

test-frameworks: collector $(STACK_ENVIRONMENTS) ## Test the Python client under other frameworks and older Pydantic AI releases
	build/frameworks/bin/pytest -q $(FRAMEWORK_TESTS) $(patsubst %,--ignore $(FRAMEWORK_TESTS)/test_%.py,crewai other_sdks)
	build/other-sdks/bin/pytest -q $(FRAMEWORK_TESTS)/test_other_sdks.py
	build/crewai/bin/pytest -q -W ignore::DeprecationWarning $(FRAMEWORK_TESTS)/test_crewai.py
	for release in $(OLDER_PYDANTIC_AI); do \
		build/$$release/bin/pytest -q -k 'not logfire' $(patsubst %,clients/python/tests/test_%.py,app_tracing runaways sessions warnings) || exit 1; \
	done
	$(VENV)/bin/mypy --strict --python-executable build/frameworks/bin/python --untyped-calls-exclude smolagents --follow-untyped-imports \
		$(patsubst %,examples/stacks/with_%.py,langgraph openai_agents smolagents)
	$(VENV)/bin/mypy --strict --python-executable build/crewai/bin/python examples/stacks/with_crewai.py
